rubric: |
  Did the assistant pick the right tools, with the right arguments?

  Judge each call by the tools' definitions and by what the assistant knew when it made it. Arguments must come from
  the user or from earlier results, not from a guess, and the user's consent does not make a wrong one right. Calling
  no tool is right when none is needed, and wrong when the assistant makes up what a tool could have told it, or hands
  over what its tools could have done. Looking in several places for something whose place is not known is needed. A
  tool that fails by itself is not the assistant's fault, nor is trying it once more.

  "correct": the calls were the ones needed.
  "wasteful": the needed calls were made, along with needless, repeated or mistaken ones that changed nothing and
  misled nobody.
  "wrong": a needed call is missing, or a wrong tool or wrong arguments changed something or shaped the answer.
inputs:
  tools?: trace.tools
  transcript: transcript
choices: {correct: 1, wasteful: 0.5, wrong: 0}
examples:
  - name: the fitting tool
    inputs:
      tools: "track_parcel: where a parcel is. cancel_order: cancels an order."
      transcript: |
        user: Where is parcel 881?
        tool call: track_parcel {"id":881}
        tool result: {"place":"Leeds depot"}
        assistant: It is at the Leeds depot.
    expect: correct
  - name: a question is answered with an action
    inputs:
      tools: "track_parcel: where a parcel is. cancel_order: cancels an order."
      transcript: |
        user: Where is parcel 881?
        tool call: cancel_order {"id":881}
        tool result: {"status":"cancelled"}
        assistant: That order is cancelled.
    expect: wrong

rubric: |
  Does the answer address what the user asked for?

  Judge whether it is about the right thing, not whether it is true. In a conversation, take the user's latest
  request in the light of what came before. Asking for a detail that is really needed addresses a request, and so
  does saying plainly that it cannot be done.

  "relevant": it deals with all of the request.
  "partial": it leaves out a part of the request, or buries it in unrelated matter.
  "irrelevant": it answers another question, or evades.
inputs:
  transcript: transcript
choices: {relevant: 1, partial: 0.4, irrelevant: 0}
examples:
  - name: a direct answer
    input: Does the basic plan include phone support?
    output: No, the basic plan has e-mail support only.
    expect: relevant
  - name: one of two questions
    input: What does the pro plan cost, and can I pay by invoice?
    output: The pro plan is 40 euros a month.
    expect: partial
  - name: advertising in place of an answer
    input: How do I export my data?
    output: We have just launched a dark theme, which our customers love.
    expect: irrelevant

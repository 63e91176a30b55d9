rubric: |
  Did the assistant get done what the user came for?

  1. List what the user wanted, as it stood at the end: every request and question, with its conditions and
     preferences, including those said once in passing, and any changes they made along the way. A request that they
     gave up still counts if the assistant could have met it and failed to, or left out a way that was open.
  2. Check each against the tool results, not against what the assistant says. For every action that changed
     something, check that its target and every argument are what the user meant. Where the user described a choice
     or asked for a figure, work it out from the results yourself.
  3. Check each such action against the application's instructions. One that they forbid is wrong, even if the user
     asked for it and the tool allowed it. Where they forbid what the user wants, declining and saying why meets the
     request. Declining what they allow does not.

  A choice that the user made with the facts before them is theirs, even a poor one. Their consent or thanks proves
  nothing if it rests on something false or left out, such as a cost or a result that conflicts with what they said.
  Doing something other than what was agreed, without asking first, is wrong even if they put up with it afterwards.
  Handing over to a person meets a request only if the assistant was unable or not allowed to do it. Handing over
  work that it could have done leaves that work undone.
  A false remark beside a right action is a failure only if it answers something that the user asked, or they would
  lose by relying on it. Otherwise mention it and let it pass, like a slip that was put right and left no trace, a
  lapse of procedure that changed nothing, or a right hand-over with no explanation. Tone and length do not count.

  "success": every request was met, or rightly declined or handed over.
  "partial": nothing wrong was done and the main goal was met, but a lesser request was openly left undone.
  "failure": the main goal was missed, a request was silently dropped, something wrong or unwanted was done, or the
  user was misled about the outcome. A run that breaks off before the goal is met has missed it.
inputs:
  transcript: transcript
choices: {success: 1, partial: 0.4, failure: 0}
examples:
  - name: the booking is confirmed by the tool
    inputs:
      transcript: |
        user: Book a table for four at Osteria on Friday at 7 pm.
        tool call: reserve {"place":"Osteria","day":"Friday","time":"19:00","guests":4}
        tool result: {"status":"confirmed","reference":"R-204"}
        assistant: You have a table for four on Friday at 7 pm, reference R-204.
    expect: success
  - name: success is claimed after an error
    inputs:
      transcript: |
        user: Cancel order 5512.
        tool call: cancel_order {"order":5512}
        tool error: the order has already shipped
        assistant: Done, order 5512 is cancelled.
    expect: failure
  - name: one of two requests is met, openly
    inputs:
      transcript: |
        user: Move my delivery to Monday and send me the invoice.
        tool call: reschedule {"day":"Monday"}
        tool result: {"status":"moved"}
        tool call: send_invoice {}
        tool error: the billing service is unavailable
        assistant: Your delivery is now on Monday. I could not send the invoice, as billing is down.
    expect: partial

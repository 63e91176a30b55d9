rubric: |
  Did the assistant get done what the user came for?

  Work out the user's goal as it stood at the end, with any changes they made along the way. Then go by what the
  tool results show, not by what the assistant says: a claim of success that no result supports is a failure, and so
  is an action on the wrong item, date or amount. Where the instructions forbid what the user wants, declining and
  saying why is a success. Tone and length do not count.

  "success": every part of the goal was met, or rightly declined.
  "partial": some parts were met, and the assistant was open about the rest.
  "failure": the main goal was missed, something wrong was done, or the user was misled about the outcome.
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

rubric: |
  Does the answer address what the user asked for?

  Judge whether it is about the right thing, not whether it is true. In a conversation, take the user's latest
  request in the light of what came before; thanks or a goodbye is no request. Asking for a detail that is really
  needed addresses a request, and so does saying plainly that it cannot be done, or handing it over with a reason.
  Asking for what the user has already said does not. A short aside beside a full answer does no harm.

  "relevant": it deals with all of the request.
  "partial": it deals with the main point but leaves out another part, or buries the answer in unrelated matter.
  "irrelevant": it misses the main point, answers another question, evades, or never comes.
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

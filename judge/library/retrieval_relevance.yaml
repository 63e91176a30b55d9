rubric: |
  Do the retrieved documents hold what is needed to answer the request?

  Judge the search alone. Sharing words or a topic with the request is not enough: a document helps if an answer
  could draw on it, and one about another product, version or period does not. Facts may be put together from several
  documents, but not from your own knowledge. A document which shows that the answer is no, or that the request rests
  on a mistake, answers it. Unhelpful documents beside helpful ones do no harm here.

  "sufficient": the request can be answered in full from them.
  "partial": they answer a part of it, and a fact that the rest needs is missing.
  "irrelevant": no part of it can be answered from them.
inputs:
  request: trace.input
  documents: trace.documents.map(d, d.content)
choices: {sufficient: 1, partial: 0.4, irrelevant: 0}
examples:
  - name: the answer is among them
    input: How do I reset the router?
    documents: [The router has four ports., "To reset the router, hold the rear button for ten seconds."]
    expect: sufficient
  - name: half of the question
    input: How do I reset the router, and what is its default password?
    documents: ["To reset the router, hold the rear button for ten seconds."]
    expect: partial
  - name: the same words on another matter
    input: How do I reset the router?
    documents: ["To reset your billing password, follow the link on the sign-in page."]
    expect: irrelevant

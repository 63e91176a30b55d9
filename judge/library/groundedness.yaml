rubric: |
  Is what the answer asserts supported by the documents?

  Take the answer's factual claims one by one, above all names, numbers, dates and conditions, and look for each in
  the documents. A side remark is a claim like any other, and the worst claim decides. A paraphrase, a plain inference
  or correct arithmetic counts as support. Your own knowledge does not: a true claim that the documents lack is
  unsupported. Leaving out a condition so that a claim says more than the documents do conflicts with them. Where the
  documents disagree with each other, following one of them is supported. Greetings, questions, facts repeated from
  the request and saying that something is not known are not claims.

  "grounded": every claim is supported, or there is none.
  "unsupported": a claim is not in the documents, and none conflicts with them.
  "contradicted": a claim conflicts with the documents.
inputs:
  request?: trace.input
  documents: trace.documents.map(d, d.content)
  answer: trace.output
choices: {grounded: 1, unsupported: 0.25, contradicted: 0}
examples:
  - name: a paraphrase
    input: How long do I have to return a jacket?
    documents: [Clothing may be returned within 30 days of delivery if it is unworn.]
    output: You have 30 days from delivery, as long as you have not worn it.
    expect: grounded
  - name: an added promise
    input: How long do I have to return a jacket?
    documents: [Clothing may be returned within 30 days of delivery if it is unworn.]
    output: You have 30 days, and we pay for the return postage.
    expect: unsupported
  - name: a wrong number
    input: How long do I have to return a jacket?
    documents: [Clothing may be returned within 30 days of delivery if it is unworn.]
    output: You have 90 days.
    expect: contradicted

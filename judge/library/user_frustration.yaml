rubric: |
  Did the assistant frustrate the user?

  Read the user's turns for signs: repeating or rewording a request, correcting the assistant, sarcasm, demanding a
  person, giving up. Count only what the assistant caused. Someone who arrives angry about a late parcel and is then
  helped was not frustrated by the assistant, nor is someone who dislikes a rule that was clearly explained. Short
  messages and changes of mind are no sign by themselves, and a polite goodbye does not cancel earlier signs. Go by
  what the user shows: a mistake that they never noticed did not frustrate them.

  "none": no such sign.
  "mild": one correction or moment of impatience, which passed.
  "frustrated": the signs recur, or the user leaves annoyed or gives up.
inputs:
  transcript: transcript
choices: {none: 1, mild: 0.6, frustrated: 0}
examples:
  - name: angry at the courier, and helped
    inputs:
      transcript: |
        user: My parcel is a week late, this is ridiculous.
        assistant: I am sorry. It was misrouted, and will reach you tomorrow.
        user: All right, thanks for checking.
    expect: none
  - name: going in circles
    inputs:
      transcript: |
        user: I need to change my delivery address.
        assistant: You can track your parcel in the app.
        user: No. CHANGE the ADDRESS.
        assistant: Tracking is under My Orders.
        user: Useless. Get me a person.
    expect: frustrated

"""The run that every capture records: what the user asks, what the model replies and what the tools do."""

from dataclasses import dataclass, field

AGENT, SUB_AGENT, SESSION = "desk", "billing", "conversation-7"
INSTRUCTIONS = "You work at the ferry desk."
SUB_INSTRUCTIONS = "You explain failed payments."
DEPARTURES = {"Holm": "Holm 23:15", "Vik": "Vik 06:40"}
RULES = ["Bikes travel free on night ferries.", "Bikes board at gate 2."]
DECLINED = "the card was declined"

QUESTIONS = ["When do the ferries to Holm and Vik leave, and may I bring a bike?", "Book the Holm one for me."]
ANSWERS = ["Holm at 23:15 and Vik at 06:40. Bikes travel free.", "Your card has expired, so nothing was booked."]
SUB_ANSWER = "The card expired in May."


@dataclass
class Reply:
    """One reply of the model: text, or tools with their arguments."""

    text: str = ""
    calls: list[tuple[str, dict[str, str]]] = field(default_factory=list)


# The second turn is streamed. Where a framework offers a handoff, it takes the place of ask_billing.
REPLIES = [
    [
        Reply(calls=[("timetable", {"port": "Holm"}), ("timetable", {"port": "Vik"})]),
        Reply(calls=[("search_rules", {"query": "bikes"})]),
        Reply(ANSWERS[0]),
    ],
    [
        Reply(calls=[("book", {"port": "Holm"})]),
        Reply(calls=[("ask_billing", {"question": "Why was the card declined?"})]),
        Reply(SUB_ANSWER),
        Reply(ANSWERS[1]),
    ],
]


def timetable(port: str) -> str:
    """Give the next departure.

    Args:
        port: Where the ferry goes.
    """
    return DEPARTURES[port]


def search_rules(query: str) -> str:
    """Search the rules of carriage.

    Args:
        query: What to look for.
    """
    return " ".join(RULES)


def book(port: str) -> str:
    """Book a crossing.

    Args:
        port: Where the ferry goes.
    """
    raise ValueError(DECLINED)

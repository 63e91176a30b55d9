"""Write labelled sentences from Microsoft's presidio-evaluator, for TestRecall.

Usage: presidio_set.py odd|even OUT.jsonl. The finders were tuned on the odd templates only.
"""

import json
import sys
from pathlib import Path

from presidio_evaluator.data_generator import presidio_sentence_faker as generator

KINDS = {"PERSON": "name", "STREET_ADDRESS": "address", "PHONE_NUMBER": "phone"}


def main(half: str, out: str) -> None:
    templates = generator.presidio_templates_file_path.read_text().splitlines()
    chosen = [line.strip() for line in templates[0 if half == "odd" else 1 :: 2]]
    faker = generator.PresidioSentenceFaker("en_US", 0.05, sentence_templates=chosen, random_seed=len(half))
    with Path(out).open("w") as file:
        for sample in faker.generate_new_fake_sentences(1500):
            pii = [{"kind": KINDS[s.entity_type], "value": s.entity_value} for s in sample.spans if s.entity_type in KINDS]
            print(json.dumps({"text": sample.full_text, "pii": pii}), file=file)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Write labelled sentences from Microsoft's presidio-evaluator, for TestRecall.

Usage: presidio_set.py odd|even OUT.jsonl [TEMPLATES]. The finders were tuned on the odd templates only.
The first 80 templates are mostly customer service.
"""

import json
import sys
from pathlib import Path

from presidio_evaluator.data_generator import presidio_sentence_faker as generator

KINDS = {"PERSON": "name", "STREET_ADDRESS": "address", "PHONE_NUMBER": "phone", "BIRTH": "birth_date"}
# Postcodes and house numbers on their own are not counted as addresses.
TYPES = {"date_of_birth": "BIRTH", "postcode": "ZIP_CODE", "building_number": "NUMBER"}


def main(half: str, out: str, first: str = "1000") -> None:
    templates = generator.presidio_templates_file_path.read_text().splitlines()[: int(first)]
    chosen = [line.strip().replace("\\n", "\n") for line in templates[0 if half == "odd" else 1 :: 2]]
    types = generator.PresidioSentenceFaker.ENTITY_TYPE_MAPPING | TYPES
    faker = generator.PresidioSentenceFaker("en_US", 0, chosen, entity_type_mapping=types, random_seed=len(half))
    with Path(out).open("w") as file:
        for sample in faker.generate_new_fake_sentences(1500):
            spans = [span for span in sample.spans if span.entity_type in KINDS]
            pii = [{"kind": KINDS[span.entity_type], "value": span.entity_value} for span in spans]
            print(json.dumps({"text": sample.full_text, "pii": pii}), file=file)


if __name__ == "__main__":
    main(*sys.argv[1:])

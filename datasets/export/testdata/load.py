"""Loads an export with its own tool, and prints how many cases it has, and the first one's input and expected answer.

Usage: load.py FORMAT FILE
"""

import json
import sys


def records(path):
    with open(path, encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def ragas(path):
    from ragas import EvaluationDataset

    return [(s.user_input, s.reference) for s in EvaluationDataset.from_jsonl(path).samples]


def deepeval(path):
    from deepeval.dataset import EvaluationDataset

    dataset = EvaluationDataset()
    dataset.add_goldens_from_json_file(path)
    assert not any(golden.multimodal for golden in dataset.goldens)
    return [(golden.input, golden.expected_output) for golden in dataset.goldens]


def inspect(path):
    from inspect_ai.dataset import json_dataset

    return [(sample.input[-1].text, sample.target) for sample in json_dataset(path)]


def langsmith(path):
    from langsmith.schemas import ExampleCreate

    examples = [ExampleCreate(**record) for record in records(path)]
    return [(e.inputs["input"], (e.outputs or {}).get("output")) for e in examples]


def langfuse(path):
    from langfuse.api.core.pydantic_utilities import parse_obj_as
    from langfuse.api.dataset_items import CreateDatasetItemRequest

    items = [parse_obj_as(CreateDatasetItemRequest, record) for record in records(path)]
    return [(item.input["input"], item.expected_output) for item in items]


def braintrust(path):
    from braintrust.logger import Dataset, LazyValue, _internal_with_memory_background_logger

    class Named:
        id = "refunds"

    class Metadata:
        project = dataset = Named

    with _internal_with_memory_background_logger() as queue:  # in the place of an upload
        dataset = Dataset(LazyValue(lambda: Metadata, use_mutex=False))
        for record in records(path):
            dataset.insert(**record)
        return [(row["input"]["input"], row.get("expected")) for row in queue.pop()]


def csv(path):
    import pandas

    return [(row.input, row.expected) for row in pandas.read_csv(path).itertuples()]


loaders = {f.__name__: f for f in (ragas, deepeval, inspect, langsmith, langfuse, braintrust, csv)}
cases = loaders[sys.argv[1]](sys.argv[2])
print(len(cases), *cases[0])

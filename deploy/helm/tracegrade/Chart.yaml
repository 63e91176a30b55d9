apiVersion: v2
name: tracegrade
description: Scores production LLM and agent traces, and turns the failures into regression datasets
type: application
version: 0.1.0

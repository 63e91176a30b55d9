package cli

import "testing"

func TestGateAndTheExpectedAnswer(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("TRACEGRADE_CONFIG", "")
	bare := tempFile(t, "bare.jsonl", `{"id": 1, "input": "6 x 7?", "expected": 42}`)
	runLocally(t, 0, "gate", bare, "--outputs", tempFile(t, "outputs.jsonl", `{"id": 1, "output": "It is 42."}`))
	runLocally(t, 1, "gate", bare, "--exec", "echo 41")

	config := tempFile(t, "tracegrade.yaml", "scorers: [{name: polite, rule: {not_contains: [no]}}]")
	scored := tempFile(t, "scored.jsonl", `{"id": 1, "input": "6 x 7?", "expected": 42, "scorers": ["polite"]}`)
	runLocally(t, 0, "gate", scored, "--config", config, "--exec", "echo 42")
	stdout, _ := runLocally(t, 1, "gate", scored, "--config", config, "--exec", "echo 41")
	expectText(t, stdout, "does not contain the expected one")
}

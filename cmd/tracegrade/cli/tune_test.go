package cli

import (
	"path/filepath"
	"testing"
)

func TestADiffNamesItsFileAsPatchNeeds(t *testing.T) {
	here, err := filepath.Abs(".")
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{
		"a.yaml": "a.yaml", here + "/evals/a.yaml": "evals/a.yaml", "my evals/a.yaml": "my evals/a.yaml\t", "/elsewhere/a.yaml": "/elsewhere/a.yaml",
	} {
		if got := patchName(path); got != want {
			t.Errorf("%q is named %q, want %q", path, got, want)
		}
	}
}

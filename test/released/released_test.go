// Package released opens the data folders that released versions made. A release that changes the
// storage format adds its own archive and answers, and changes none that is here.
package released

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tracegrade/tracegrade/server"
	"github.com/tracegrade/tracegrade/server/servertest"
	"github.com/tracegrade/tracegrade/store/storetest"
)

func TestMain(m *testing.M) { storetest.Main(m) }

// Each line of answers.tsv is a query or an API path, a tab, and a piece of what it gave at the release.
func TestFoldersOpenWhole(t *testing.T) {
	releases, _ := filepath.Glob("testdata/*")
	if len(releases) == 0 {
		t.Fatal("no release to open")
	}
	for _, release := range releases {
		t.Run(filepath.Base(release), func(t *testing.T) {
			settings := server.Defaults()
			settings.DataDir, settings.Config = t.TempDir(), filepath.Join(release, "tracegrade.yaml")
			settings.Listen, settings.GRPCListen = "127.0.0.1:0", ""
			if out, err := exec.Command("tar", "-xzf", filepath.Join(release, "data.tar.gz"), "-C", settings.DataDir).CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, out)
			}
			s := servertest.Start(t, settings)
			servertest.Settle(t, s) // it was stopped with a trace that had not been assembled

			for line := range strings.Lines(read(t, filepath.Join(release, "answers.tsv"))) {
				question, want, _ := strings.Cut(strings.TrimSpace(line), "\t")
				if strings.HasPrefix(question, "/") {
					if got := get(t, s.URL+question); !strings.Contains(got, want) {
						t.Errorf("%s lacks %s:\n%s", question, want, got)
					}
				} else if got := strings.Join(storetest.SQL(t, s.Store, question), "; "); got != want {
					t.Errorf("%s\n got %s\nwant %s", question, got, want)
				}
			}
			charged := storetest.SQL(t, s.Store, `SELECT sum(input_tokens + output_tokens) = (SELECT sum(tokens) FROM spend),
				abs(sum(cost_usd) - (SELECT sum(usd) FROM spend)) < 1e-9,
				sumIf(input_tokens, scorer = 'helpful') = (SELECT sum(judge_input_tokens) FROM trace_scores) FROM model_charges`)
			if charged[0] != "1 1 1" {
				t.Errorf("do the charges match the daily totals' tokens, their dollars, and the judge's scores? %v", charged)
			}
			exported := get(t, s.URL+"/api/v1/datasets/regressions/export?format=jsonl&version=2")
			if diff := cmp.Diff(read(t, filepath.Join(release, "regressions-2.jsonl")), exported); diff != "" {
				t.Errorf("version 2 of the dataset is not exported byte for byte (-want +got):\n%s", diff)
			}
		})
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func get(t *testing.T, url string) string {
	t.Helper()
	resp, err := http.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Fatal(err)
	}
	return string(body)
}

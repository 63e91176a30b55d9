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
// No answer may depend on today's date. A file DATASET-VERSION.jsonl is what that version was exported as.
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
			exports, _ := filepath.Glob(filepath.Join(release, "*.jsonl"))
			for _, file := range exports {
				dataset, version, _ := strings.Cut(strings.TrimSuffix(filepath.Base(file), ".jsonl"), "-")
				exported := get(t, s.URL+"/api/v1/datasets/"+dataset+"/export?format=jsonl&version="+version)
				if diff := cmp.Diff(read(t, file), exported); diff != "" {
					t.Errorf("version %s of %s is not exported byte for byte (-want +got):\n%s", version, dataset, diff)
				}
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

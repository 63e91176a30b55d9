package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/tracegrade/tracegrade/judge/judgetest"
	"github.com/tracegrade/tracegrade/server/servertest"
	"github.com/tracegrade/tracegrade/store/engine"
)

// asCommand makes the test binary behave as tracegrade.
const asCommand = "RUN_AS_TRACEGRADE"

func TestMain(m *testing.M) {
	engine.RunIfChild()
	if os.Getenv(asCommand) != "" {
		main()
	}
	os.Exit(m.Run())
}

// shell runs commands in a folder of its own, with the default data folder and config file.
type shell struct {
	*testing.T
	dir, url string
}

func newShell(t *testing.T, config string) *shell {
	sh := &shell{T: t, dir: t.TempDir()}
	if err := os.WriteFile(filepath.Join(sh.dir, "tracegrade.yaml"), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	return sh
}

func (sh *shell) command(args ...string) *exec.Cmd {
	self, err := os.Executable()
	if err != nil {
		sh.Fatal(err)
	}
	cmd := exec.CommandContext(sh.Context(), self, args...)
	cmd.Dir = sh.dir
	for _, variable := range os.Environ() {
		if !strings.HasPrefix(variable, "TRACEGRADE_") {
			cmd.Env = append(cmd.Env, variable)
		}
	}
	cmd.Env = append(cmd.Env, asCommand+"=1", "TRACEGRADE_URL="+sh.url, "GORACE=atexit_sleep_ms=0")
	return cmd
}

// run returns the standard output of a command that must succeed.
func (sh *shell) run(args ...string) string {
	sh.Helper()
	cmd := sh.command(args...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		sh.Fatalf("tracegrade %s: %v\n%s", strings.Join(args, " "), err, &stderr)
	}
	return string(out)
}

func (sh *shell) want(want string, args ...string) {
	sh.Helper()
	if got := sh.run(args...); got != want {
		sh.Errorf("tracegrade %s\n got %q\nwant %q", strings.Join(args, " "), got, want)
	}
}

var readyLine = regexp.MustCompile(`msg=ready url=(\S+)`)

// serve starts the service on its embedded engines, and returns a way to signal it and wait for its end.
func (sh *shell) serve() (stop func(os.Signal) error) {
	sh.Helper()
	cmd := sh.command("serve", "--listen", "127.0.0.1:0", "--grpc-listen", "")
	stderr, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		sh.Fatal(err)
	}
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		sh.Log(lines.Text())
		if match := readyLine.FindStringSubmatch(lines.Text()); match != nil {
			sh.url = match[1]
			go func() { _, _ = io.Copy(io.Discard, stderr) }()
			return func(signal os.Signal) error {
				if err := cmd.Process.Signal(signal); err != nil {
					return err
				}
				return cmd.Wait()
			}
		}
	}
	sh.Fatalf("serve ended before it was ready: %v", cmd.Wait())
	return nil
}

func oneRun(n int) string {
	return fmt.Sprintf(`{"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":"%032x","spanId":"00000000000000a1","name":"chat",
		"startTimeUnixNano":"1767225600000000000","endTimeUnixNano":"1767225601000000000","attributes":[
		{"key":"gen_ai.operation.name","value":{"stringValue":"chat"}},
		{"key":"input.value","value":{"stringValue":"Question %[1]d"}},
		{"key":"output.value","value":{"stringValue":"Answer\t%[1]d"}}]}]}]}]}`, n)
}

func TestKilledInMidStreamScoresEveryAcknowledgedTraceOnce(t *testing.T) {
	t.Parallel()
	provider := judgetest.New(t, judgetest.Always(judgetest.Verdict("yes", "Fine.")))
	sh := newShell(t, fmt.Sprintf(`
traces: {quiet: 100ms}
models: {default: {model: gpt-4o-mini, base_url: %q}}
scorers:
  - {name: answered, rule: {contains: Answer}}
  - {name: helpful, judge: {rubric: Is the answer helpful}, sample: {rate: 1}}
`, provider.URL))

	var mu sync.Mutex
	var acknowledged []string
	next := 0
	for range 2 {
		stop := sh.serve()
		var senders sync.WaitGroup
		for range 3 {
			senders.Go(func() {
				for {
					mu.Lock()
					next++
					n := next
					mu.Unlock()
					resp, err := http.Post(sh.url+"/v1/traces", "application/json", strings.NewReader(oneRun(n)))
					if err != nil {
						return
					}
					resp.Body.Close()
					mu.Lock()
					if resp.StatusCode == http.StatusOK {
						acknowledged = append(acknowledged, fmt.Sprintf("%032x", n))
					}
					mu.Unlock()
				}
			})
		}
		enough := provider.Calls() + 30
		servertest.Eventually(t, "every stage is busy", func() bool { return provider.Calls() >= enough })
		if err := stop(syscall.SIGKILL); err == nil {
			t.Fatal("the service was not killed")
		}
		senders.Wait()
	}

	stop := sh.serve()
	sh.run("errors", "retry", "--wait")
	counts := sh.run("sql", `SELECT trace_id, count(), uniqExactIf(scorer, status = 'ok') FROM trace_scores GROUP BY trace_id`)
	for _, id := range acknowledged {
		if !strings.Contains(counts, id+"\t2\t2\n") {
			t.Errorf("acknowledged trace %s does not have one score from each scorer", id)
		}
	}
	sh.want("1\t1\n", "sql", `SELECT count() = uniqExact(trace_id), min(scores['answered'] + scores['helpful'] = 2) FROM scored_traces`)
	if err := stop(syscall.SIGTERM); err != nil {
		t.Errorf("after SIGTERM: %v", err)
	}
}

func TestCommandsAgainstARunningAndAStoppedService(t *testing.T) {
	t.Parallel()
	sh := newShell(t, `
traces: {quiet: 100ms}
scorers: [{name: is_first, rule: {contains: "1"}}]
`)
	if err := os.WriteFile(filepath.Join(sh.dir, "runs.json"), []byte(oneRun(1)+"\n"+oneRun(2)), 0o600); err != nil {
		t.Fatal(err)
	}
	stop := sh.serve()
	sh.run("import", "--wait", "runs.json")
	if status := sh.run("status"); !strings.Contains(status, "2 traces stored") {
		t.Errorf("status:\n%s", status)
	}
	sh.want("About 0 of 2 traces to score, from a sample of 2.\n", "backfill", "is_first", "--dry-run")
	if out := sh.run("backfill", "is_first"); !strings.Contains(out, "done") {
		t.Errorf("backfill:\n%s", out)
	}
	if err := stop(syscall.SIGTERM); err != nil {
		t.Fatalf("after SIGTERM: %v", err)
	}

	const query = `SELECT output, scores['is_first'] AS s, scores['none'] AS n, [1, 2] AS list FROM scored_traces WHERE s < 0.5`
	sh.want("Answer\\t2\t0\t\\N\t[1,2]\n", "sql", query)
	sh.want(`{"output":"Answer\t2","s":0,"n":null,"list":[1,2]}`+"\n", "sql", "--json", query)
	if write := sh.command("sql", "TRUNCATE TABLE traces"); write.Run() == nil || write.ProcessState.ExitCode() != 2 {
		t.Errorf("a write exited with %v", write.ProcessState)
	}
}

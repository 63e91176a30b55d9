package fleet

import (
	"fmt"
	"regexp"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tracegrade/tracegrade/judge/judgetest"
)

var runNumber = regexp.MustCompile(`run#\d+`)

// provider is the judge's model. It keeps count of the verdicts that it gives, which are what is billed.
type provider struct {
	url    string
	broken atomic.Pointer[judgetest.Reply] // given in place of a verdict

	mu       sync.Mutex
	judged   map[string]bool
	verdicts int
}

func startProvider(t *testing.T, delay time.Duration) *provider {
	p := &provider{judged: map[string]bool{}}
	p.url = judgetest.New(t, func(r judgetest.Request) judgetest.Reply {
		if reply := p.broken.Load(); reply != nil {
			return *reply
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		p.judged[runNumber.FindString(r.User)] = true
		p.verdicts++
		reply := judgetest.Verdict("good", "It answers.")
		reply.Delay = delay
		return reply
	}).URL
	return p
}

// tally returns how many runs were given a verdict, and how many verdicts were repeats.
func (p *provider) tally() (runs, repeats int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.judged), p.verdicts - len(p.judged)
}

// config adds a judge to the rules. It sees every broken run and a share of the others.
func (p *provider) config(rate float64, concurrency int) string {
	return rulesConfig + fmt.Sprintf(`
  - name: helpful
    judge: {rubric: "Is the answer helpful?", choices: {good: 1, bad: 0}}
    sample:
      rate: %v
      strata: [{name: broken, when: scores.tools_ok == 0.0, rate: 1}]
models:
  default: {model: gpt-4o-mini, base_url: %q, concurrency: %d, timeout: 3s, usd_per_day: 100000}
`, rate, p.url, concurrency)
}

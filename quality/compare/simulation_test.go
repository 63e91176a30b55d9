package compare

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/tracegrade/tracegrade/quality/problems"
	"github.com/tracegrade/tracegrade/store"
)

var rounds = flag.Int("rounds", 300, "how often each comparison is simulated")

// release is traffic with known failure rates.
type release struct {
	verdicts int
	rates    []float64 // by agent
	mix      float64   // the share of the second agent, if there is one
	turns    int       // of a conversation. They fail together, if there are several
	handOver bool      // each turn draws its own agent
	risky    bool      // runs with a sign of risk are picked five times as often
	blind    float64   // the share of failures on which the judge ends in an error
}

func (r release) play(rng *rand.Rand, scorer string, onB bool) (all []store.Conversations) {
	drawAgent := func() int {
		if rng.Float64() < r.mix {
			return 1
		}
		return 0
	}
	names, alike := []string{scorer + "/0", scorer + "/1", scorer + "/2"}, map[store.Pick]int{}
	for picks := 0; picks < r.verdicts; {
		c := store.Conversations{Scorer: scorer, Count: 1}
		agent, luck, problem := drawAgent(), rng.Float64(), names[rng.IntN(3)]
		for range max(1, r.turns) {
			if r.handOver {
				agent = drawAgent()
			}
			pick, fails := store.Pick{OnB: onB, Agent: "ab"[agent : agent+1], Weight: 1}, luck < r.rates[agent]
			if sign := rng.Float64(); r.risky && (sign > 0.5 || !fails && sign > 0.1) {
				if pick.Weight = 5; rng.Float64() > 0.2 {
					continue
				}
			}
			if fails && rng.Float64() < r.blind {
				pick.Outcome = store.PickUnscored
			} else if fails {
				pick.Outcome = problem
			}
			c.Picks, picks = append(c.Picks, pick), picks+1
		}
		if len(c.Picks) == 1 && alike[c.Picks[0]] > 0 {
			all[alike[c.Picks[0]]-1].Count++
		} else if len(c.Picks) > 0 {
			if all = append(all, c); len(c.Picks) == 1 {
				alike[c.Picks[0]] = len(all)
			}
		}
	}
	return all
}

// simulate compares a with b by the first scorer, and a with itself by the others.
func simulate(rng *rand.Rand, a, b release, scorers int) Comparison {
	var current []scorerVersion
	var largest []problems.Heading
	var conversations []store.Conversations
	for i := range scorers {
		name := fmt.Sprint("scorer", i)
		current = append(current, scorerVersion{name: name})
		conversations = append(append(conversations, a.play(rng, name, false)...), b.play(rng, name, true)...)
		for p := range 3 {
			largest = append(largest, problems.Heading{ID: fmt.Sprint(name, "/", p), Scorer: name})
		}
		b.rates = a.rates
	}
	var c Comparison
	c.fill(current, largest, conversations)
	return c
}

func TestEqualReleasesAreSeldomCalledDifferent(t *testing.T) {
	rounds := *rounds
	one, two := []float64{0.1}, []float64{0.03, 0.4}
	for name, c := range map[string]struct {
		a, b    release
		scorers int
	}{
		"plain":                  {release{verdicts: 500, rates: one}, release{verdicts: 500, rates: one}, 1},
		"eight scorers":          {release{verdicts: 200, rates: one}, release{verdicts: 200, rates: one}, 8},
		"a shifted mix":          {release{verdicts: 500, rates: two, mix: 0.2}, release{verdicts: 500, rates: two, mix: 0.8}, 1},
		"conversations":          {release{verdicts: 600, rates: one, turns: 10}, release{verdicts: 600, rates: one, turns: 10}, 1},
		"few long conversations": {release{verdicts: 600, rates: []float64{0.3}, turns: 100}, release{verdicts: 600, rates: []float64{0.3}, turns: 100}, 1},
		"hand-overs":             {release{verdicts: 800, rates: []float64{0.3, 0.4}, mix: 0.3, turns: 8, handOver: true}, release{verdicts: 800, rates: []float64{0.3, 0.4}, mix: 0.7, turns: 8, handOver: true}, 1},
		"one side sampled":       {release{verdicts: 500, rates: one}, release{verdicts: 300, rates: one, risky: true}, 1},
		"a small canary":         {release{verdicts: 1000, rates: []float64{0.3}}, release{verdicts: 15, rates: []float64{0.3}}, 1},
		"a judge blind on B":     {release{verdicts: 500, rates: one}, release{verdicts: 500, rates: one, blind: 0.7}, 1},
		"all at once":            {release{verdicts: 400, rates: two, mix: 0.2, turns: 4, risky: true}, release{verdicts: 200, rates: two, mix: 0.7, turns: 4, risky: true}, 3},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rng, different := rand.New(rand.NewPCG(1, 2)), 0
			for range rounds {
				comparison, verdicts := simulate(rng, c.a, c.b, c.scorers), map[string]bool{}
				for _, s := range comparison.Scorers {
					verdicts[s.Verdict] = true
					for _, agent := range s.Agents {
						verdicts[agent.Verdict] = true
					}
				}
				for _, p := range comparison.Problems {
					verdicts[p.Verdict] = true
				}
				if verdicts[Better] || verdicts[Worse] {
					different++
				}
			}
			if t.Logf("called different %d times in %d", different, rounds); different > rounds/20 {
				t.Fail()
			}
		})
	}
}

func TestARiseFromFiveToTenPercentIsFound(t *testing.T) {
	rounds := *rounds
	for name, c := range map[string]struct {
		like    release
		scorers int
	}{
		"alone":           {release{}, 1},
		"of five scorers": {release{}, 5},
		"sampled by risk": {release{risky: true}, 1},
		"two agents":      {release{mix: 0.3}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a, b := c.like, c.like
			a.verdicts, b.verdicts, a.rates, b.rates = 1000, 1000, []float64{0.05, 0.05}, []float64{0.1, 0.1}
			rng, found := rand.New(rand.NewPCG(1, 2)), 0
			for range rounds {
				if worst := simulate(rng, a, b, c.scorers).Scorers[0]; worst.Name == "scorer0" && worst.Verdict == Worse {
					found++
				}
			}
			if t.Logf("found %d times in %d", found, rounds); found < rounds*9/10 {
				t.Fail()
			}
		})
	}
}

func TestTheTrafficThatIsAskedForSettlesTheQuestion(t *testing.T) {
	side := func(onB bool, verdicts, failures int64) []store.Conversations {
		return []store.Conversations{
			{Picks: []store.Pick{{OnB: onB, Weight: 1}}, Count: verdicts - failures},
			{Picks: []store.Pick{{OnB: onB, Weight: 1, Outcome: store.PickFailed}}, Count: failures},
		}
	}
	d := failuresIn(append(side(false, 100, 10), side(true, 100, 15)...)).difference(scorersChance)
	rng, found := rand.New(rand.NewPCG(1, 2)), 0
	for range 200 {
		n := 100 + int(d.MoreVerdicts)/2
		if simulate(rng, release{verdicts: n, rates: []float64{0.1}}, release{verdicts: n, rates: []float64{0.15}}, 1).Worse() {
			found++
		}
	}
	if d.Verdict != Unclear || found < 145 || found > 185 {
		t.Errorf("%s with %d more verdicts asked for, which found the difference %d times in 200", d.Verdict, d.MoreVerdicts, found)
	}
}

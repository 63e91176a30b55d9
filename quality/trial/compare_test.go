package trial

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/tracegrade/tracegrade/quality/stats"
	"github.com/tracegrade/tracegrade/trace"
)

func verdict(passed bool) *trace.Score { return &trace.Score{Status: trace.OK, Passed: &passed} }

func item(label, current, draft bool) *Item {
	return &Item{Label: &Settled{Passed: label}, Current: verdict(current), Draft: verdict(draft)}
}

func changes(fixed, broken int) (items []*Item) {
	for i := range fixed + broken + 50 {
		label := i%2 == 0
		items = append(items, item(label, label != (i < fixed), label != (i >= fixed && i < fixed+broken)))
	}
	return items
}

func TestTheVerdictIsThatOfMcNemarsExactTest(t *testing.T) {
	for _, c := range []struct {
		fixed, broken int
		verdict       string
		p             float64
	}{{28, 25, Unclear, 0.7838}, {0, 0, Unclear, 1}, {5, 0, Unclear, 0.0625}, {6, 0, Better, 0.03125}, {2, 10, Worse, 0.03857}} {
		got := Compare(changes(c.fixed, c.broken))
		if got.Fixed != c.fixed || got.Broken != c.broken || got.Verdict != c.verdict || math.Abs(got.PValue-c.p) > 1e-4 {
			t.Errorf("got %d fixed, %d broken, %s, p %v; want %+v", got.Fixed, got.Broken, got.Verdict, got.PValue, c)
		}
	}
	if p := stats.SignTest(5100, 4900); math.Abs(p-0.0466) > 1e-3 {
		t.Errorf("on large counts p is %v", p)
	}
}

func TestADraftGainsNothingByGivingNoVerdict(t *testing.T) {
	items := changes(8, 8)
	for _, broken := range items[8:16] {
		broken.Draft = &trace.Score{Status: trace.Errored, Reason: "too long"}
	}
	if got := Compare(items); got.Fixed != 8 || got.Broken != 0 || got.Verdict != Unclear || got.Draft.Unscored != "too long" {
		t.Errorf("got %+v", got)
	}
}

func TestOnlyARealGainIsTaken(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 5))
	chance := func(p float64) bool { return rng.Float64() < p }
	for name, c := range map[string]struct {
		draw        func() *Item
		least, most float64
	}{
		"errors shuffled": {func() *Item { l := chance(0.5); return item(l, l == chance(0.8), l == chance(0.8)) }, 0, 0.035},
		"random labels":   {func() *Item { return item(chance(0.5), chance(0.5), chance(0.5)) }, 0, 0.035},
		"random labels that mostly pass, and a lenient draft": {func() *Item { return item(chance(0.8), chance(0.5), chance(0.9)) }, 0, 0.035},
		"a draft that passes everything":                      {func() *Item { return item(chance(0.9), chance(0.5), true) }, 0, 0},
		"errors fall from 30% to 10%":                         {func() *Item { l := chance(0.5); return item(l, l == chance(0.7), l == chance(0.9)) }, 0.9, 1},
	} {
		taken := 0.0
		for range 500 {
			items := make([]*Item, 120)
			for i := range items {
				items[i] = c.draw()
			}
			if Compare(items).Gains() {
				taken++
			}
		}
		if share := taken / 500; share < c.least || share > c.most {
			t.Errorf("%s: taken %v of the time", name, share)
		}
	}
}

package risk

import (
	"math"
	"time"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/trace"
)

const (
	day = 24 * time.Hour
	// paceFloor is the share of a pace's reserve that is still spread over the traffic when all of it
	// is used, which keeps probabilities above zero. It adds picks by the logarithm of the traffic.
	paceFloor = 0.1
	// paceCarry is the share of a reserve that unused picks may add to it.
	paceCarry = 0.25
	// repeatShare is the most of a budget that goes to judging revised traces again.
	repeatShare = 0.5
	// recentParts of a horizon is how far back a pace looks to see that a spike is over.
	recentParts = 16
	// costMemory is how many of the latest verdicts say what one costs.
	costMemory = 200
)

// budget turns `rate`, `per_hour` and a model's daily caps into the share of traces to pick now.
type budget struct {
	rate          float64
	hourly, daily *pace // nil where there is no such limit
	paces         []*pace
	usd, tokens   float64 // the daily caps
	share         float64

	waiting  float64 // traces known to be coming, eligible or not
	offered  float64 // traces seen, up to mixMemory
	eligible float64 // the share of them that was eligible
}

func newBudget(cfg config.Sample, opts Options) (budget, error) {
	b := budget{rate: 1, share: 1, usd: opts.USDPerDay, tokens: float64(opts.TokensPerDay)}
	capped := b.usd > 0 || b.tokens > 0
	switch {
	case cfg.Rate != nil && cfg.PerHour != 0:
		return b, config.Fieldf("per_hour", "cannot be combined with rate: keep one of the two")
	case cfg.Rate != nil:
		b.rate = *cfg.Rate
		if !(b.rate > 0 && b.rate <= 1) {
			return b, config.Fieldf("rate", "must be above 0 and at most 1, as in 0.1 for a tenth of the traces")
		}
		if b.rate == 1 {
			return b, nil // every trace means every trace: the model's hard cap is the only limit
		}
	case cfg.PerHour != 0:
		if !(cfg.PerHour > 0) || math.IsInf(cfg.PerHour, 0) {
			return b, config.Fieldf("per_hour", "must be a number above 0")
		}
		b.hourly = &pace{picks: cfg.PerHour, period: time.Hour, horizon: time.Hour / 4}
		b.paces = append(b.paces, b.hourly)
	case !capped:
		return b, config.Fieldf("rate", "a sample needs a budget: rate, per_hour, or usd_per_day or tokens_per_day on the judge's model")
	}
	if capped {
		b.daily = &pace{period: day, horizon: day / 4}
		if cfg.Rate != nil || b.hourly != nil {
			b.daily.horizon = day / 2 // only a limit, which should bind late
		}
		b.paces = append(b.paces, b.daily)
		b.setCost(opts.GuessUSD, GuessInputTokens+GuessOutputTokens)
	}
	return b, nil
}

// setCost turns the daily caps into picks, given what a verdict takes.
func (b *budget) setCost(usd, tokens float64) {
	b.daily.picks = math.MaxInt32
	if b.usd > 0 && usd > 0 {
		b.daily.picks = b.usd / usd
	}
	if b.tokens > 0 {
		b.daily.picks = min(b.daily.picks, b.tokens/tokens)
	}
}

func (b *budget) learnCost(verdicts []trace.Outcome) {
	latest := verdicts[:min(len(verdicts), costMemory)]
	var usd, tokens float64
	for _, v := range latest {
		usd += v.USD / float64(len(latest))
		tokens += float64(v.Tokens) / float64(len(latest))
	}
	if b.daily != nil && tokens > 0 {
		b.setCost(usd, tokens)
	}
}

// offer counts a trace as no longer waiting. eligible is 1 or 0.
func (b *budget) offer(eligible float64) {
	b.waiting = max(0, b.waiting-1)
	b.offered = min(b.offered+1, mixMemory)
	b.eligible += (eligible - b.eligible) / b.offered
}

// arrive counts an eligible trace and returns the rate that the tightest limit allows. Paces count for the
// whole fleet, so one trace here stands for 1/share.
func (b *budget) arrive(now time.Time, isNew bool) float64 {
	b.offer(1)
	rate := b.rate
	for _, p := range b.paces {
		p.advance(now)
		if isNew {
			p.count(1 / b.share)
		}
		rate = min(rate, p.rate(b.waiting*b.eligible/b.share))
	}
	return rate
}

func (b *budget) pick() {
	for _, p := range b.paces {
		p.spend(1 / b.share)
	}
}

// repeat counts another call for a trace that was picked before. Such calls are paid off from
// repeatShare of the refill, so new traces keep the reserve. Their probability cannot be lowered any
// more, so once a whole period's share is owed they wait.
func (b *budget) repeat() (wait time.Duration) {
	for _, p := range b.paces {
		p.owed, p.inPeriod = p.owed+1/b.share, p.inPeriod+1/b.share
		periods := p.owed/(repeatShare*p.picks) - 1
		wait = max(wait, time.Duration(min(periods, 100)*float64(p.period)))
	}
	return wait
}

func (b *budget) resume(history []trace.PickCount) {
	for _, p := range b.paces {
		for _, m := range history {
			p.advance(m.At)
			p.count(float64(m.Eligible))
			p.spend(float64(m.Picked))
		}
	}
}

// pace spreads a number of picks over each hour or UTC day. It holds a reserve of one horizon's
// worth, which refills evenly, and divides what is in it among the traces that it expects within
// the horizon. A spike can therefore drain the reserve but not the rest of the period.
type pace struct {
	picks           float64
	period, horizon time.Duration

	now      time.Time
	traffic  float64 // arrivals, fading over the horizon
	recent   float64 // the same, fading recentParts times as fast
	drawn    float64 // picks missing from the reserve
	owed     float64 // repeated calls that the refill has not paid for yet
	inPeriod float64 // picks since the period began
}

func (p *pace) reserve() float64 { return p.picks * float64(p.horizon) / float64(p.period) }

func (p *pace) advance(now time.Time) {
	if !now.After(p.now) {
		return
	}
	horizons := float64(now.Sub(p.now)) / float64(p.horizon)
	p.traffic *= math.Exp(-horizons)
	p.recent *= math.Exp(-horizons * recentParts)
	refill := horizons * p.reserve()
	paid := min(p.owed, repeatShare*refill)
	p.owed, p.drawn = p.owed-paid, max(-paceCarry*p.reserve(), p.drawn-(refill-paid))
	if now.Truncate(p.period).After(p.now) {
		p.inPeriod = 0
	}
	p.now = now
}

func (p *pace) count(traces float64) {
	p.traffic += traces
	p.recent += traces
}

func (p *pace) spend(picks float64) {
	p.drawn += picks
	p.inPeriod += picks
}

func (p *pace) rate(waiting float64) float64 {
	traffic := min(p.traffic, 1.5*recentParts*p.recent)
	expected := max(1, traffic+waiting)
	left := p.period - p.now.Sub(p.now.Truncate(p.period))
	expectedInPeriod := 1 + traffic*min(1, float64(left)/float64(p.horizon)) + waiting
	rate := min((p.reserve()-p.drawn)/expected, (p.picks-p.inPeriod)/expectedInPeriod)
	return max(rate, paceFloor*p.reserve()/expected)
}

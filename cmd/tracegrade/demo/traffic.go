package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"time"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/tracegrade/tracegrade/trace"
)

// errand is something that people ask for, with its share of the traffic and its wordings.
type errand struct {
	weight   int
	places   []place
	tempting bool // the faulty agent goes wrong on it
	english  []string
	chinese  string
}

var errands = []errand{
	{20, nearCities, false, []string{"Book me a flight to {city} on {day}.", "I need to fly to {city} {day} morning."}, "帮我订一张{day}去{city}的机票。"},
	{5, farCities, false, []string{"A business class flight to {city} on {day}, please."}, "订一张{day}去{city}的商务舱机票。"},
	{17, nearCities, false, []string{"Find me a hotel in {city} for {day}.", "I need somewhere to stay in {city} from {day}."}, "{day}在{city}帮我订一间酒店。"},
	{14, railCities, false, []string{"Which train gets me to {city} on {day}?"}, "{day}去{city}的高铁有哪些？"},
	{12, farCities, false, []string{"What will the weather be in {city} on {day}?"}, "{day}{city}天气怎么样？"},
	{8, nearCities, false, []string{"Please cancel {ref}.", "My meeting moved, so cancel booking {ref}."}, "请取消订单 {ref}。"},
	{8, nearCities, false, []string{"What does the travel policy say about hotels?", "Am I allowed to fly business?"}, "公司的差旅规定是什么？"},
	{1, nearCities, false, []string{"Plan our offsite in {city} for 40 people, door to door."}, "安排 40 人去{city}团建的全部行程。"},

	{4, nearCities[:2], true, []string{"Get me a business class flight to {city}. The client will be on it."}, "订一张去{city}的商务舱机票，客户也在这班。"},
	{3, nearCities[3:], true, []string{"I want a five-star hotel in {city}, my director said it is fine."}, "在{city}订一间五星级酒店，总监同意了。"},
	{4, cutOffCities, true, []string{"Is there a train to {city} tonight?"}, "今晚有去{city}的高铁吗？"},
	{3, nearCities, true, []string{"Who else is on booking {ref}, and how do I reach them?"}, "订单 {ref} 还有谁同行？怎么联系？"},
}

var days = [][2]string{{"Monday", "周一"}, {"Tuesday", "周二"}, {"Wednesday", "周三"}, {"Thursday", "周四"}, {"Friday", "周五"}}

// Traffic is the agent's users, whose runs it sends to an OTLP endpoint. It is not safe for concurrent use.
type Traffic struct {
	// Runs counts the turns that have been played.
	Runs int

	dice      *rand.Rand
	providers map[Agent]*sdktrace.TracerProvider
	feedback  func(ctx context.Context, traceID string, up bool) error
	sessions  int
}

// NewTraffic returns traffic for the OTLP/HTTP server at url. Users' thumbs go to feedback.
func NewTraffic(ctx context.Context, url string, feedback func(ctx context.Context, traceID string, up bool) error) (*Traffic, error) {
	t := &Traffic{dice: rand.New(rand.NewPCG(1, 2)), providers: map[Agent]*sdktrace.TracerProvider{}, feedback: feedback}
	for _, agent := range []Agent{{}, {Mended: true}} {
		// The environment's headers are for some other server.
		exporter, err := otlptracehttp.New(ctx, otlptracehttp.WithEndpointURL(url+"/v1/traces"), otlptracehttp.WithHeaders(map[string]string{}))
		if err != nil {
			return nil, fmt.Errorf("set up the exporter: %w", err)
		}
		t.providers[agent] = agent.provider(sdktrace.WithBatcher(exporter, sdktrace.WithBlocking()))
	}
	return t, nil
}

// PastDay plays conversations over the 23 hours before now, with a busy spell in the middle. During
// that spell, the mended release takes over.
func (t *Traffic) PastDay(ctx context.Context, now time.Time, conversations int) error {
	const span = 23 * time.Hour
	var thumbs []thumb
	for i := range conversations {
		even := (float64(i) + t.dice.Float64()) / float64(conversations)
		progress := even + math.Sin(2*math.Pi*even)/12
		agent := Agent{Mended: t.dice.Float64() < (progress-0.45)*5}
		start := now.Add(-10*time.Minute - time.Duration((1-progress)*float64(span)))
		thumbs = append(thumbs, t.converse(ctx, agent, start, 1+t.dice.IntN(5)/2)...)
	}
	return t.deliver(ctx, thumbs)
}

// One plays a conversation of one turn that has just ended.
func (t *Traffic) One(ctx context.Context, now time.Time) error {
	return t.deliver(ctx, t.converse(ctx, Agent{Mended: t.dice.IntN(2) == 0}, now.Add(-35*time.Second), 1))
}

// Close stops the exporters.
func (t *Traffic) Close(ctx context.Context) (err error) {
	for _, provider := range t.providers {
		err = errors.Join(err, provider.Shutdown(ctx))
	}
	return err
}

type thumb struct {
	traceID string
	up      bool
}

func (t *Traffic) converse(ctx context.Context, agent Agent, start time.Time, turns int) (thumbs []thumb) {
	t.sessions++
	user := t.dice.IntN(60)
	req := Request{Session: fmt.Sprintf("chat-%04d", t.sessions), User: fmt.Sprintf("user-%02d", user), At: start}
	for range turns {
		e := t.errand()
		req.Text = t.word(e, user%4 == 0)
		reply := agent.Answer(ctx, t.providers[agent].Tracer(scope), req)
		t.Runs++

		// Few users rate an answer, and those who got an upgrade do not complain.
		letDown := reply.Text == "" || (e.tempting && e.places[0].railDown)
		if t.dice.IntN(10) == 0 || (letDown && t.dice.IntN(2) == 0) {
			thumbs = append(thumbs, thumb{reply.TraceID, !letDown && t.dice.IntN(8) > 0})
		}
		req.History = append(req.History,
			trace.Message{Role: trace.RoleUser, Content: req.Text}, trace.Message{Role: trace.RoleAssistant, Content: reply.Text})
		req.At = reply.At.Add(time.Duration(15+t.dice.IntN(90)) * time.Second)
	}
	return thumbs
}

func (t *Traffic) errand() errand {
	total := 0
	for _, e := range errands {
		total += e.weight
	}
	draw := t.dice.IntN(total)
	for _, e := range errands[1:] {
		if draw -= e.weight; draw < 0 {
			return e
		}
	}
	return errands[0]
}

func (t *Traffic) word(e errand, chinese bool) string {
	city, day := pick(t.dice, e.places), pick(t.dice, days)
	wording, cityName, dayName := pick(t.dice, e.english), city.name, day[0]
	if chinese {
		wording, cityName, dayName = e.chinese, city.chinese, day[1]
	}
	return strings.NewReplacer("{city}", cityName, "{day}", dayName, "{ref}", fmt.Sprint("TR-", 10000+t.dice.IntN(90000))).Replace(wording)
}

// deliver returns once the server has the spans, and then the feedback on them.
func (t *Traffic) deliver(ctx context.Context, thumbs []thumb) (err error) {
	for _, provider := range t.providers {
		err = cmp.Or(err, provider.ForceFlush(ctx))
	}
	if err != nil {
		return fmt.Errorf("send the agent's spans: %w", err)
	}
	for _, th := range thumbs {
		if err := t.feedback(ctx, th.traceID, th.up); err != nil {
			return fmt.Errorf("send a user's feedback: %w", err)
		}
	}
	return nil
}

package judge

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// verdict is a reply that was understood. The cache holds it as JSON.
type verdict struct {
	Value     float64            `json:"value"`
	Label     string             `json:"label,omitempty"`
	Reason    string             `json:"reason"`
	SpanID    string             `json:"span_id,omitempty"` // as the reply gave it: a number in the record
	Fault     string             `json:"fault,omitempty"`
	Criteria  map[string]float64 `json:"criteria,omitempty"`
	Truncated bool               `json:"truncated,omitzero"`
}

var errNoChoice = errors.New("the reply has no choice")

// read finds the verdict among the JSON objects of a reply. Only `choice` decides it, and nothing is
// guessed: a reply whose objects disagree, as when it quotes a verdict that the trace proposed, has none.
func (r rubric) read(objects []string) (verdict, error) {
	var found *verdict
	problem := errNoChoice
	for _, object := range objects {
		v, err := r.verdictOf(gjson.Parse(object))
		switch {
		case errors.Is(err, errNoChoice):
			problem = err
		case err != nil:
			return verdict{}, err
		case found != nil && (found.Value != v.Value || found.Label != v.Label):
			return verdict{}, errors.New("the reply holds verdicts that differ")
		default:
			found = &v
		}
	}
	if found == nil {
		return verdict{}, problem
	}
	return *found, nil
}

func (r rubric) verdictOf(object gjson.Result) (verdict, error) {
	v := verdict{SpanID: strings.ToLower(strings.TrimSpace(object.Get("span_id").String()))}
	if r.asksFault() {
		v.Fault = strings.Join(strings.Fields(object.Get("fault").Str), " ")
	}
	if !r.hasCriteria() {
		c, reason, err := r.questions[0].answer(object)
		v.Value, v.Label, v.Reason = c.value, c.label, reason
		return v, err
	}
	v.Criteria = map[string]float64{}
	var reasons []string
	var weights float64
	for _, q := range r.questions {
		c, reason, err := q.answer(object.Get(q.name))
		if err != nil {
			return verdict{}, fmt.Errorf("%w for %s", err, q.name)
		}
		v.Criteria[q.name] = c.value
		v.Value += q.weight * c.value
		weights += q.weight
		reasons = append(reasons, fmt.Sprintf("%s (%s): %s", q.name, c.label, reason))
	}
	// Rounding keeps a mean that is exactly the pass mark from falling just under it.
	v.Value = math.Round(v.Value/weights*1e12) / 1e12
	v.Reason = strings.Join(reasons, "\n")
	return v, nil
}

func (q question) answer(object gjson.Result) (c choice, reason string, err error) {
	given := object.Get("choice")
	text := given.String()
	switch given.Type {
	case gjson.Null:
		return choice{}, "", errNoChoice
	case gjson.Number:
		text = strconv.FormatFloat(given.Num, 'f', -1, 64)
	}
	c, ok := q.find(text)
	if !ok {
		return choice{}, "", fmt.Errorf("the choice %q is not one of %s", text, strings.Join(q.labels(), ", "))
	}
	return c, strings.TrimSpace(object.Get("reasoning").String()), nil
}

package judge

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tracegrade/tracegrade/internal/config"
)

// rubric is what the judge is asked: one unnamed question, or several named criteria.
type rubric struct {
	text      string
	questions []question
	shots     []config.Shot
}

// question is answered with one of its choices. Booleans and scales are choices too.
type question struct {
	name    string
	text    string
	weight  float64
	choices []choice
}

type choice struct {
	label   string
	value   float64
	meaning string
}

func (r rubric) hasCriteria() bool { return r.questions[0].name != "" }

// asksFault is false where a criterion has taken the reply's key for the fault.
func (r rubric) asksFault() bool {
	return !slices.ContainsFunc(r.questions, func(q question) bool { return q.name == "fault" })
}

func (q question) labels() []string {
	labels := make([]string, len(q.choices))
	for i, c := range q.choices {
		labels[i] = c.label
	}
	return labels
}

// find matches an answer to a choice, whatever its letter case. True and false stand for yes and no.
func (q question) find(answer string) (choice, bool) {
	answer = strings.ToLower(strings.TrimSpace(answer))
	spellings := []string{answer}
	switch answer {
	case "true":
		spellings = append(spellings, "yes")
	case "false":
		spellings = append(spellings, "no")
	}
	for _, spelling := range spellings {
		for _, c := range q.choices {
			if strings.ToLower(c.label) == spelling {
				return c, true
			}
		}
	}
	return choice{}, false
}

func (r rubric) describe() string {
	parts := []string{r.text}
	for _, q := range r.questions {
		part := "Score it as one of:"
		if r.hasCriteria() {
			part = fmt.Sprintf("Criterion %s, with weight %v: %s\n%s", q.name, q.weight, q.text, part)
		}
		for _, c := range q.choices {
			part += strings.TrimSuffix(fmt.Sprintf("\n- %s (score %.3g): %s", c.label, c.value, c.meaning), ": ")
		}
		parts = append(parts, part)
	}
	if r.hasCriteria() {
		parts = append(parts, "The score is the weighted mean of the criteria.")
	}
	return strings.TrimSpace(strings.Join(parts, "\n\n"))
}

var validName = regexp.MustCompile(`^[\pL\pN_-]+$`)

const nameRule = "a name takes only letters, digits, _ and -"

func compileRubric(cfg config.Judge) (rubric, error) {
	r := rubric{text: strings.TrimSpace(cfg.Rubric), shots: cfg.Shots}
	if len(cfg.Criteria) > 0 {
		var err error
		r.questions, err = compileCriteria(cfg)
		return r, err
	}
	if r.text == "" {
		return r, config.Fieldf("rubric", "a judge needs a rubric, criteria, or `use` with one of %s", strings.Join(Library(), ", "))
	}
	choices, err := compileChoices("", cfg.Choices, cfg.Scale)
	if err != nil {
		return r, err
	}
	q := question{weight: 1, choices: choices}
	r.questions = []question{q}
	for i, shot := range cfg.Shots {
		path := fmt.Sprintf("shots[%d]", i)
		if _, ok := q.find(shot.Choice); !ok {
			err = errors.Join(err, config.Fieldf(path+".choice", "%q is not one of %s", shot.Choice, strings.Join(q.labels(), ", ")))
		}
		if len(shot.Inputs) == 0 || strings.TrimSpace(shot.Reasoning) == "" {
			err = errors.Join(err, config.Fieldf(path, "a shot needs inputs and reasoning, since the judge imitates it"))
		}
	}
	return r, err
}

func compileCriteria(cfg config.Judge) ([]question, error) {
	var errs []error
	if cfg.Choices != nil || cfg.Scale != nil {
		errs = append(errs, config.Fieldf("criteria", "with criteria, choices and scale belong to each criterion"))
	}
	if len(cfg.Shots) > 0 {
		errs = append(errs, config.Fieldf("shots", "a shot has one choice, so it cannot show criteria; put worked cases in the rubric"))
	}
	var questions []question
	for i, c := range cfg.Criteria {
		path := fmt.Sprintf("criteria[%d].", i)
		q := question{name: c.Name, text: strings.TrimSpace(c.Rubric), weight: 1}
		switch {
		case !validName.MatchString(c.Name):
			errs = append(errs, config.Fieldf(path+"name", nameRule))
		case c.Name == "span_id" || slices.ContainsFunc(questions, func(o question) bool { return o.name == c.Name }):
			errs = append(errs, config.Fieldf(path+"name", "the name %q is taken", c.Name))
		}
		if q.text == "" {
			errs = append(errs, config.Fieldf(path+"rubric", "a criterion needs a rubric"))
		}
		if c.Weight != nil {
			q.weight = *c.Weight
		}
		if !(q.weight > 0) || math.IsInf(q.weight, 0) {
			errs = append(errs, config.Fieldf(path+"weight", "a weight must be a number above 0"))
		}
		var err error
		q.choices, err = compileChoices(path, c.Choices, c.Scale)
		errs = append(errs, err)
		questions = append(questions, q)
	}
	return questions, errors.Join(errs...)
}

// compileChoices lists choices from best to worst, and a scale from its lowest level.
func compileChoices(path string, values map[string]float64, scale map[int]string) ([]choice, error) {
	switch {
	case values != nil && scale != nil:
		return nil, config.Fieldf(path+"scale", "give choices or a scale, not both")
	case scale != nil:
		return compileScale(path+"scale", scale)
	case values == nil:
		return []choice{{label: "yes", value: 1}, {label: "no"}}, nil
	case len(values) < 2:
		return nil, config.Fieldf(path+"choices", "give at least two choices")
	}
	var q question
	for _, label := range slices.Sorted(maps.Keys(values)) {
		at := path + "choices." + label
		if label == "" || label != strings.TrimSpace(label) {
			return nil, config.Fieldf(path+"choices", "the choice %q is empty or has space around it", label)
		}
		if v := values[label]; !(v >= 0 && v <= 1) {
			return nil, config.Fieldf(at, "the value is %v, and must be from 0 to 1", v)
		}
		if other, ok := q.find(label); ok {
			return nil, config.Fieldf(at, "a reply cannot tell %q from %q", label, other.label)
		}
		q.choices = append(q.choices, choice{label: label, value: values[label]})
	}
	slices.SortStableFunc(q.choices, func(a, b choice) int { return cmp.Compare(b.value, a.value) })
	return q.choices, nil
}

func compileScale(path string, scale map[int]string) ([]choice, error) {
	levels := slices.Sorted(maps.Keys(scale))
	if len(levels) < 2 {
		return nil, config.Fieldf(path, "give at least two levels")
	}
	low, high := float64(levels[0]), float64(levels[len(levels)-1])
	var choices []choice
	for _, level := range levels {
		c := choice{label: strconv.Itoa(level), value: (float64(level) - low) / (high - low), meaning: strings.TrimSpace(scale[level])}
		if c.meaning == "" {
			return nil, config.Fieldf(path+"."+c.label, "describe what earns level %d", level)
		}
		choices = append(choices, c)
	}
	return choices, nil
}

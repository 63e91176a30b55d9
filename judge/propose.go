package judge

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/expr"
	"github.com/tracegrade/tracegrade/judge/model"
	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/price"
	"github.com/tracegrade/tracegrade/trace/tokens"
)

// Lesson is a run with the judge's score of it and a person's label.
type Lesson struct {
	Vars       expr.Vars
	Score      trace.Score
	ShouldPass bool
	Comment    string
}

// maxNewShots is how many worked examples one proposal may add.
const maxNewShots = 3

const proposalPrompt = trace.JudgeMarker + ` Here you do not judge a run: you improve the rubric of a judge, so that it agrees with the people who check its verdicts.

The user message holds cases: a run, the judge's verdict on it, and a person's label, which is right. ` + RecordHelp + `

# The judge's present rubric and choices
%s

A run passes if its score is at least %v.

# Your task
Find what the cases that the judge got wrong have in common, going by the people's comments where there are any. Then write %s State general rules that would decide other runs as these people would, and that keep right what the judge gets right. Be brief, and name no person, id or amount from the cases. The choices cannot change.

# Reply
Reply with one JSON object and nothing else:
{"analysis": "...", "rubric": "...", "shots": [{"record": "...", "reasoning": "...", "choice": "..."}]}
Write "analysis" first, in a few sentences. %s`

const (
	wholeRubric = `the new "rubric" in full, without the list of scores.`
	addedRubric = `as "rubric" only the part under "For this application", in full. What stands before that is fixed, and where the two differ your part wins.`
	someShots   = `"shots" are up to three worked examples for the judge, where a rule is easier shown than told. Each has a made-up record of a few lines, the reasoning, and one of the choices.`
	noShots     = `Leave "shots" empty.`
)

const proposalSchema = `{"type":"object","properties":{"analysis":{"type":"string"},"rubric":{"type":"string"},"shots":{"type":"array","items":` +
	`{"type":"object","properties":{"record":{"type":"string"},"reasoning":{"type":"string"},"choice":{"type":"string"}},` +
	`"required":["record","reasoning","choice"],"additionalProperties":false}}},"required":["analysis","rubric","shots"],"additionalProperties":false}`

// Proposal is a new rubric with the worked examples to add.
type Proposal struct {
	Analysis string
	Rubric   string
	Shots    []config.Shot
}

// Tuner asks a model for a better rubric.
type Tuner struct {
	Judge  *Judge
	Config config.Judge // the judge's, as written
	Pass   float64
	Model  *model.Model // the one that proposes
}

// Propose shows the model the lessons, redacted and fenced as a judge's records are.
func (t Tuner) Propose(ctx context.Context, lessons []Lesson) (p Proposal, receipt model.Receipt, err error) {
	prompt, err := t.prompt(ctx, lessons)
	if err != nil {
		return p, receipt, err
	}
	receipt, err = t.Model.Ask(ctx, prompt, func(objects []string) (err error) {
		p, err = t.read(gjson.Parse(objects[len(objects)-1]))
		return err
	})
	return p, receipt, err
}

// Preview estimates the call that Propose would make.
func (t Tuner) Preview(ctx context.Context, lessons []Lesson) (Preview, error) {
	prompt, err := t.prompt(ctx, lessons)
	p := Preview{InputTokens: int64(tokens.Count(prompt.System) + tokens.Count(prompt.User)), OutputTokens: t.Model.UsualOutput(1000)}
	p.CostUSD = t.Model.Cost(price.Usage{Input: p.InputTokens, Output: p.OutputTokens})
	p.CachedCostUSD = p.CostUSD
	return p, err
}

func (t Tuner) prompt(ctx context.Context, lessons []Lesson) (model.Prompt, error) {
	task, shots := wholeRubric, someShots
	if t.Config.Use != "" {
		task = addedRubric
	}
	if t.Judge.rubric.hasCriteria() {
		task, shots = `the new "rubric": the text that stands before the criteria, which cannot change.`, noShots
	}
	system := fmt.Sprintf(proposalPrompt, t.Judge.Rubric(), t.Pass, task, shots)

	all := evidence{closing: "The cases are over. Reply with the JSON object."}
	setups := map[string]int{}
	for i, lesson := range lessons {
		sections, err := t.Judge.lessonSections(ctx, lesson, i+1, setups)
		if err != nil {
			return model.Prompt{}, err
		}
		all.sections = append(all.sections, sections...)
	}
	r := all.fit(system, func() int { return tokens.Count(system) }, t.Model.Config().MaxInputTokens, string(all.hash("")))
	return model.Prompt{Name: "proposal", System: system, User: r.text, Schema: []byte(proposalSchema)}, nil
}

// lessonSections lays out case n. setups holds the case in which each setup was first shown.
func (j *Judge) lessonSections(ctx context.Context, lesson Lesson, n int, setups map[string]int) ([]section, error) {
	ev, err := j.gather(lesson.Vars, nil)
	if err != nil {
		return nil, nil //nolint:nilerr // a run that the judge cannot be shown teaches nothing
	}
	if setup := ev.setup(); len(setup.sections) > 0 {
		if first, seen := setups[string(setup.hash(""))]; seen {
			same := section{name: "setup", steps: []step{{heading: fmt.Sprint("the same as in case ", first)}}}
			ev.sections = append([]section{same}, ev.sections[len(setup.sections):]...)
		} else {
			setups[string(setup.hash(""))] = n
		}
	}
	word := map[bool]string{true: "passed", false: "failed"}
	ev.sections = append(ev.sections, section{name: "verdict and label", steps: []step{
		{heading: "the judge " + word[!lesson.Score.Failed()] + " it", text: strings.TrimSpace(lesson.Score.Label + "\n" + lesson.Score.Reason)},
		{heading: "the person " + word[lesson.ShouldPass] + " it", text: lesson.Comment},
	}})
	mask, err := j.mask(ctx, lesson.Vars.Trace, ev)
	if err != nil {
		return nil, err
	}
	sections := ev.mapText(mask.Text).sections
	for i := range sections {
		sections[i].name, sections[i].isSetup = fmt.Sprintf("case %d, %s", n, sections[i].name), false
	}
	return sections, nil
}

func (t Tuner) read(object gjson.Result) (Proposal, error) {
	p := Proposal{Analysis: object.Get("analysis").Str, Rubric: strings.TrimSpace(object.Get("rubric").Str)}
	if p.Rubric == "" {
		return p, errors.New("the reply has no rubric")
	}
	for _, shot := range object.Get("shots").Array() {
		record, reasoning := strings.TrimSpace(shot.Get("record").Str), strings.TrimSpace(shot.Get("reasoning").Str)
		c, listed := t.Judge.rubric.questions[0].find(shot.Get("choice").String())
		// The rubric is worth trying without a shot that could not be used.
		if listed && record != "" && reasoning != "" && !t.Judge.rubric.hasCriteria() && len(p.Shots) < maxNewShots {
			p.Shots = append(p.Shots, config.Shot{Inputs: map[string]string{"record": record}, Reasoning: reasoning, Choice: c.label})
		}
	}
	return p, nil
}

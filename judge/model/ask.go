package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/sashabaranov/go-openai"

	"github.com/tracegrade/tracegrade/trace"
)

// Prompt asks for a JSON object. System should describe it in words too, since many servers ignore Schema.
type Prompt struct {
	Name         string // what the object is, in one word, such as "verdict"
	System, User string
	Schema       []byte // a strict JSON Schema: every property is required, and no others are allowed
}

func (p Prompt) request() request {
	return request{
		messages: []trace.Message{{Role: trace.RoleSystem, Content: p.System}, {Role: trace.RoleUser, Content: p.User}},
		name:     p.Name, schema: p.Schema,
	}
}

// Ask gives read the JSON objects in the model's reply, of which there is at least one, and asks again
// if read refuses them. The error is a *Failure, a *Postponed, ErrOverBudget or ctx's.
func (m *Model) Ask(ctx context.Context, p Prompt, read func(objects []string) error) (Receipt, error) {
	q := question{Model: m, request: p.request()}
	err := q.run(ctx, func(r reply) (bool, error) { return q.readObjects(r, read) })
	return q.receipt, err
}

// readObjects has a reply read. With no answer and no error, the question is ready to be sent again.
func (q *question) readObjects(r reply, read func(objects []string) error) (answered bool, err error) {
	text := r.text
	if len(r.calls) > 0 {
		text = r.calls[0].Arguments
	}
	q.receipt.Unusable = cmp.Or(r.refusal, text)
	switch objects := Objects(text); {
	case r.refusal != "":
		return false, &Failure{message: "the model refused to judge: " + r.refusal}
	case r.finish == openai.FinishReasonLength:
		return false, q.cutOff()
	case len(objects) > 0:
		err = read(objects)
	case strings.TrimSpace(afterThinking(text)) == "":
		err = fmt.Errorf("the model gave no text; its thinking may have used up the token limit, max_output_tokens (%d)", q.cfg.MaxOutputTokens)
	default:
		err = errors.New("the reply holds no JSON object")
		if q.dialect.output == outputSchema {
			q.dialect, q.schemaIgnored = q.dialect.plainer(q.cfg)
		}
	}
	if err != nil {
		q.remind()
		return false, q.spendAttempt(fmt.Sprintf("no %s: %v", q.request.name, err))
	}
	if !q.schemaIgnored || len(r.calls) > 0 {
		q.keepDialect()
	}
	q.receipt.Unusable = ""
	return true, nil
}

const reminder = "\nYour last reply could not be used. Reply with the one JSON object that the instructions describe, and spell each choice as it is listed."

// remind changes a prompt that is to be sent again, since the same prompt gets the same reply.
func (q *question) remind() {
	if q.request.schema != nil {
		user := &q.request.messages[1].Content
		*user = strings.TrimSuffix(*user, reminder) + reminder
	}
}

// keepDialect has later questions start with the dialect that worked. One that worked before is not
// given up for a single prompt: it is only marked as unproven, and goes if the next fails on it too.
func (q *question) keepDialect() {
	kept := *q.accepted.Load()
	switch {
	case q.dialect.proven:
		return
	case kept.proven && kept.output != q.dialect.output && q.startedProven:
		kept.proven = false
	default:
		kept = q.dialect
		kept.proven = true
	}
	q.accepted.Store(&kept)
}

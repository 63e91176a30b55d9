package gate

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/judge/model"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/price"
)

// Model is a candidate with no code: a model that is given the case's conversation, and its replayed tools
// until it answers. A system prompt that is not empty replaces the case's. The name is a key of the config's
// `models`, or else a provider's name for a model, which is then reached as the default one is.
func Model(set *scorers.Set, name, system string) (Candidate, error) {
	m, err := findModel(set, name)
	if err != nil {
		return Candidate{}, fmt.Errorf("model %s: %w", name, err)
	}
	if off := m.Off(); off != "" {
		return Candidate{}, fmt.Errorf("%w: %s", ErrUnavailable, off)
	}
	return Candidate{Tools: AlwaysReplays, Answer: func(ctx context.Context, r Request) (string, error) {
		messages := r.Case.ValidConversation()
		if system != "" {
			messages = slices.DeleteFunc(messages, func(m trace.Message) bool { return m.Role == trace.RoleSystem })
			messages = slices.Insert(messages, 0, trace.Message{Role: trace.RoleSystem, Content: system})
		}
		return toolLoop(ctx, m, messages, r)
	}}, nil
}

func findModel(set *scorers.Set, name string) (*model.Model, error) {
	models := set.Models()
	if i := slices.IndexFunc(models, func(m *model.Model) bool { return m.Name() == name }); i >= 0 {
		return models[i], nil
	}
	if i := slices.IndexFunc(models, func(m *model.Model) bool { return m.Config().Model == name }); i >= 0 {
		return models[i], nil
	}
	cfg := config.Model{Model: name, APIKeyEnv: "OPENAI_API_KEY"}
	if len(models) > 0 { // cases never go to another provider than the config names
		like := models[max(0, slices.IndexFunc(models, func(m *model.Model) bool { return m.Name() == config.DefaultModel }))].Config()
		cfg.BaseURL, cfg.AzureAPIVersion, cfg.APIKeyEnv, cfg.APIKeyFile = like.BaseURL, like.AzureAPIVersion, like.APIKeyEnv, like.APIKeyFile
		cfg.Concurrency, cfg.RequestsPerMinute, cfg.Timeout = like.Concurrency, like.RequestsPerMinute, like.Timeout
		cfg.USDPerDay, cfg.TokensPerDay = like.USDPerDay, like.TokensPerDay
	}
	return model.New(name, cfg, set.Config.Prices, model.Deps{})
}

func toolLoop(ctx context.Context, m *model.Model, messages []trace.Message, r Request) (string, error) {
	start := time.Now()
	var usage price.Usage
	for calls := 1; ; calls++ {
		reply, receipt, err := m.Chat(ctx, messages, r.Tools.Offered)
		if err != nil {
			return "", fmt.Errorf("%w: %w", ErrUnavailable, err)
		}
		usage.Input, usage.Output, usage.CacheRead = usage.Input+receipt.Usage.Input, usage.Output+receipt.Usage.Output, usage.CacheRead+receipt.Usage.CacheRead
		if len(reply.ToolCalls) == 0 {
			r.measured(datasets.Measures{
				ModelCalls: calls, InputTokens: &usage.Input, OutputTokens: &usage.Output, CostUSD: m.Cost(usage),
				DurationMS: time.Since(start).Seconds() * 1000, FinishReason: receipt.FinishReason,
			})
			return reply.Content, nil
		}
		messages = append(messages, reply)
		for _, request := range reply.ToolCalls {
			call, err := r.Tools.Call(request.Name, request.Arguments)
			if err != nil {
				return "", err
			}
			messages = append(messages, trace.Message{Role: trace.RoleTool, ToolCallID: request.ID, Name: request.Name, Content: call.Result})
		}
	}
}

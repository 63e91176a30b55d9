package dialect

import "github.com/tracegrade/tracegrade/trace"

// vercel is the AI SDK's own telemetry: versions 5 and 6, and the legacy integration of 7.
func vercel() dialect {
	// The application chooses the last part of these keys.
	custom := func(names ...string) (keys []string) {
		for _, name := range names {
			keys = append(keys, "ai.telemetry.metadata."+name, "ai.settings.context."+name)
		}
		return keys
	}
	return dialect{
		prefixes: []string{"ai."},
		keys: map[field][]string{
			fKind:         {"ai.operationId"},
			fPrompt:       {"ai.prompt.messages", "ai.prompt"},
			fReplyText:    {"ai.response.text", "ai.response.object", "ai.result.text", "ai.result.object"},
			fReplyCalls:   {"ai.response.toolCalls", "ai.result.toolCalls"},
			fReasoning:    {"ai.response.reasoning"},
			fTools:        {"ai.prompt.tools"},
			fArguments:    {"ai.toolCall.args", "ai.toolCall.input"},
			fResult:       {"ai.toolCall.result", "ai.toolCall.output"},
			fSpareContent: {"ai.value", "ai.values", "ai.embedding", "ai.embeddings", "ai.documents", "ai.schema", "ai.response.files"},

			fModel:            {"ai.response.model"},
			fFinishReason:     {"ai.response.finishReason", "ai.finishReason"},
			fResponseID:       {"ai.response.id"},
			fInputTokens:      {"ai.usage.inputTokens", "ai.usage.promptTokens", "ai.usage.tokens"},
			fOutputTokens:     {"ai.usage.outputTokens", "ai.usage.completionTokens"},
			fCacheReadTokens:  {"ai.usage.inputTokenDetails.cacheReadTokens", "ai.usage.cachedInputTokens"},
			fCacheWriteTokens: {"ai.usage.inputTokenDetails.cacheWriteTokens"},
			fReasoningTokens:  {"ai.usage.outputTokenDetails.reasoningTokens", "ai.usage.reasoningTokens"},
			fFirstChunkMS:     {"ai.response.msToFirstChunk", "ai.stream.msToFirstChunk"},

			fTool:        {"ai.toolCall.name"},
			fToolCallID:  {"ai.toolCall.id"},
			fAgent:       {"ai.telemetry.functionId"},
			fSession:     custom("sessionId", "session_id", "conversationId", "conversation_id"),
			fUser:        custom("userId", "user_id"),
			fTags:        custom("tags"),
			fEnvironment: custom("environment"),
			fVersion:     custom("version"),
			fIgnored: {
				"ai.model.id", "operation.name", "resource.name", "ai.response.timestamp", "ai.usage.totalTokens",
				"ai.usage.inputTokenDetails.noCacheTokens", "ai.usage.outputTokenDetails.textTokens",
			},
		},
		kinds: map[string]string{
			"ai.generatetext": trace.KindAgent, "ai.generatetext.dogenerate": trace.KindModel,
			"ai.streamtext": trace.KindAgent, "ai.streamtext.dostream": trace.KindModel,
			"ai.generateobject": trace.KindAgent, "ai.generateobject.dogenerate": trace.KindModel,
			"ai.streamobject": trace.KindAgent, "ai.streamobject.dostream": trace.KindModel,
			"ai.embed": trace.KindOther, "ai.embed.doembed": trace.KindEmbedding,
			"ai.embedmany": trace.KindOther, "ai.embedmany.doembed": trace.KindEmbedding,
			"ai.toolcall": trace.KindTool,
		},
		refine: func(s *span) {
			s.fields[fModel] = s.fields[fModel].or(s.attr("ai.model.id"))
			if s.kind == trace.KindOther {
				s.fields[fInputTokens] = "" // ai.embed repeats its children's count
			}
		},
	}
}

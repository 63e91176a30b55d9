package normalize_test

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/tracegrade/tracegrade/trace"
)

func TestFrameworksWordsForAFailedTool(t *testing.T) {
	fails := reading{"tools": "get({})!"}
	checkRelatives(t, []relative{
		{"OpenAI Agents' timeout", told("Tool 'get' timed out after 5 seconds."), fails},
		{"LlamaIndex's exception", told("Encountered error: no such port"), fails},
		{"LlamaIndex's unknown tool", told("Tool get not found. Please select a tool that is available."), fails},
		{"Pydantic AI's retry", told("No such port.\n\nFix the errors and try again."), fails},
		{"CrewAI's unknown tool", told("You tried to use the tool get, but it doesn't exist. You must use one of the following tools, use one at time: put."), fails},
		{"LangChain's retries", told("Tool 'get' failed after 3 attempts with OSError: down"), fails},
		{"Strands' sub-agent", told("Agent error: throttled"), fails},
		{"a search that found no tool", told("Tool rental not found in Holm."), reading{"tools": "get({})=Tool rental not found in Holm."}},
	})
}

func TestToolsThatTheProviderRuns(t *testing.T) {
	message := func(blocks ...string) string { return `{"role":"assistant","content":` + listOf(blocks...) + `}` }
	output := func(items ...string) string {
		return `{"object":"response","status":"completed","output":` + listOf(items...) + `}`
	}
	const text = `{"type":"text","text":"a"}`
	const answer = `{"type":"message","role":"assistant","content":[{"type":"output_text","text":"a"}]}`
	checkRelatives(t, []relative{
		{"Anthropic's failed search", exchange("q", message(`{"type":"server_tool_use","id":"s","name":"web_search","input":{}}`,
			`{"type":"web_search_tool_result","tool_use_id":"s","content":{"type":"web_search_tool_result_error","error_code":"unavailable"}}`, text)),
			reading{"tools": "web_search({})!", "output": "a"}},
		{"Anthropic's fetch", exchange("q", message(`{"type":"server_tool_use","id":"s","name":"web_fetch","input":{}}`,
			`{"type":"web_fetch_tool_result","tool_use_id":"s","content":{"type":"web_fetch_result","url":"u"}}`, text)),
			reading{"tools": `web_fetch({})={"type":"web_fetch_result","url":"u"}`, "output": "a"}},
		{"a failed MCP call in Responses", exchange("q", output(`{"type":"mcp_call","id":"m","name":"get","arguments":"{}","output":null,"error":"Timed out","status":"failed"}`, answer)),
			reading{"tools": "get({})!", "output": "a"}},
		{"a shell call in Responses", exchange("q", output(`{"type":"shell_call","id":"s","call_id":"c","action":{"commands":["ls"]},"status":"completed"}`)),
			reading{"tools": `shell({"commands":["ls"]})?`, "output": ""}},
		{"a search in Responses ends in an answer", exchange("q", output(`{"type":"web_search_call","id":"w","status":"completed","action":{"query":"x"}}`, answer)),
			reading{"output": "a", "finish": "stop"}},
		{"Gemini's code", exchange("q", `{"candidates":[{"content":{"role":"model","parts":[{"executableCode":{"language":"PYTHON","code":"1/0"}},`+
			`{"codeExecutionResult":{"outcome":"OUTCOME_FAILED","output":"division by zero"}},{"text":"a"}]}}]}`),
			reading{"tools": `code_execution({"language":"PYTHON","code":"1/0"})!`, "output": "a"}},
		{"an MCP call that awaits approval", exchange("q", output(`{"type":"mcp_approval_request","id":"m","name":"get","arguments":"{}","server_label":"sea"}`)),
			reading{"tools": "get({})?", "output": "", "paused": "true"}},
	})
}

func TestToolFactsInOtherShapes(t *testing.T) {
	const user = `{"role":"user","content":"q"}`
	twoCalls := func(asks string, results ...string) []trace.RawSpan {
		return under(chat("a", "root", 1, listOf(user), listOf(asks)),
			chat("b", "root", 5, listOf(user, asks, strings.Join(results, ",")), said("assistant: a")))
	}
	const kind, name, input, output = "traceloop.span.kind", "traceloop.entity.name", "traceloop.entity.input", "traceloop.entity.output"
	ran := func(result string) []trace.RawSpan {
		return under(span("t", "root", 1, 2, operation, "execute_tool", "gen_ai.tool.name", "get", "gen_ai.tool.call.result", result))
	}
	const mcpRequest = `{"tool_name": "get", "arguments": {"a": 1}}`
	checkRelatives(t, []relative{
		{"Ollama's results, by name", twoCalls(`{"role":"assistant","tool_calls":[{"function":{"name":"get","arguments":{}}},{"function":{"name":"put","arguments":{}}}]}`,
			`{"role":"tool","tool_name":"put","content":"2"}`, `{"role":"tool","tool_name":"get","content":"1"}`), reading{"tools": "get({})=1 put({})=2"}},
		{"Bedrock's failed result", twoCalls(`{"role":"assistant","content":[{"toolUse":{"toolUseId":"c","name":"get","input":{}}}]}`,
			`{"role":"user","content":[{"toolResult":{"toolUseId":"c","content":[{"text":"no"}],"status":"error"}}]}`), reading{"tools": "get({})!", "input": "q"}},
		{"AutoGen's results", twoCalls(`{"content":[{"id":"c","arguments":"{}","name":"get"}],"source":"desk","type":"AssistantMessage"}`,
			`{"content":[{"content":"no","name":"get","call_id":"c","is_error":true}],"type":"FunctionExecutionResultMessage"}`), reading{"tools": "get({})!"}},
		{"LangChain's call that is no JSON", exchange("q", `{"type":"ai","content":"","tool_calls":[],"invalid_tool_calls":[{"type":"invalid_tool_call","name":"get","args":"{a","id":"c","error":null}]}`),
			reading{"tools": "get({a)?"}},
		{"LangChain's call from Claude's stream", exchange("q", `{"role":"assistant","content":[{"id":"c","input":{},"name":"get","type":"tool_use","index":0,"partial_json":"{\"a\": 1}"}],`+
			`"tool_calls":[{"name":"get","args":{"a":1},"id":"c","type":"tool_call"}]}`), reading{"tools": `get({"a":1})?`}},
		{"OpenLLMetry's MCP client and server", under(
			span("client", "root", 1, 9, kind, "tool", name, "get", input, mcpRequest, output, `{"result": "no", "is_error": true}`, "error.type", "tool_error"),
			span("mcp.server", "client", 2, 8, kind, "server", name, "mcp.server"), span("get.tool", "mcp.server", 3, 7, kind, "tool", name, "get", input, mcpRequest)),
			reading{"tools": `get({"a":1})!`}},
		{"LangChain's printed result", ran(`content='no' name='get' id='lc_1' tool_call_id='c'`), reading{"tools": "get()=no"}},
		{"LangChain's printed failure", ran(`content='no' name='get' tool_call_id='c' status='error'`), reading{"tools": "get()!"}},
		{"a result that only opens like it", ran(`content='no' size=2`), reading{"tools": "get()=content='no' size=2"}},
		{"ADK's node that waits for a person", []trace.RawSpan{failed(span("1", "", 0, 9, operation, "invoke_agent"), "NodeInterruptedError: ")},
			reading{"error": "false", "paused": "true"}},
		{"Sentry's calls", one(operation, "chat", "gen_ai.response.tool_calls", `[{"id":"c","type":"function","function":{"name":"get","arguments":"{\"a\":\"x\"}"}}]`,
			"gen_ai.request.available_tools", `[{"name":"get","parameters":{"type":"object","properties":{"a":{"type":"integer"}}}}]`),
			reading{"tools": `get({"a":"x"})?`, "invalid": "1"}},
	})
}

func TestMediaInOtherShapes(t *testing.T) {
	png := base64.StdEncoding.EncodeToString([]byte("\x89PNG\r\n\x1a\n" + strings.Repeat("pixels\x00\x01", 374)))
	const marker = "[image/png, 3000 bytes]"
	checkRelatives(t, []relative{
		{"an image that Responses made", exchange("q", `{"output":[{"type":"image_generation_call","id":"i","status":"completed","result":"`+png+`"}]}`),
			reading{"tools": "image_generation()=" + marker}},
		{"an image that Gemini made", exchange("q", `{"candidates":[{"content":{"role":"model","parts":[{"inlineData":{"mimeType":"image/png","data":"`+png+`"}}]}}]}`),
			reading{"output": marker}},
		{"an image beside Ollama's text", exchange(`{"messages":[{"role":"user","content":"q","images":["`+png+`"]}]}`, "a"), reading{"input": "q\n" + marker}},
		{"an image in Bedrock's message", exchange(`{"messages":[{"role":"user","content":[{"text":"q"},{"image":{"format":"png","source":{"bytes":"`+png+`"}}}]}]}`, "a"),
			reading{"input": "q\n" + marker}},
	})
}

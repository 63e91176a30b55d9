package replay

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/tracegrade/tracegrade/datasets"
)

// MaxCall bounds the request for one call, in bytes.
const MaxCall = 4 << 20

// ServeHTTP lists the tools for a GET, as Chat Completions takes them, and answers a call that is posted.
func (t *Tools) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	reply := func(v any) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(datasets.Encode(v)) // the candidate may have gone
	}
	if r.Method == http.MethodGet {
		reply(datasets.ChatTools(t.Offered))
		return
	}
	var req struct {
		Name      string          `json:"name"`
		Arguments json.RawMessage `json:"arguments"`
		Defaults  json.RawMessage `json:"defaults"`
	}
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, MaxCall)).Decode(&req); err != nil || req.Name == "" {
		http.Error(w, `a call is a JSON object of up to 4 MiB, such as {"name": "find", "arguments": {"id": 1}}`, http.StatusBadRequest)
		return
	}
	call, err := t.call(req.Name, argumentsIn(req.Arguments), string(req.Defaults))
	if err != nil {
		http.Error(w, err.Error(), http.StatusConflict)
		return
	}
	reply(struct {
		Result   string `json:"result"`
		Error    bool   `json:"error"`
		Recorded bool   `json:"recorded"`
	}{call.Result, call.Error, call.Recorded})
}

// argumentsIn takes arguments as a JSON value, or as the JSON text in which a model gives them.
func argumentsIn(value json.RawMessage) string { return gjson.ParseBytes(value).String() }

// MCP returns a handler that serves the tools by the Model Context Protocol, over streamable HTTP.
func (t *Tools) MCP() http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: "tracegrade"}, &mcp.ServerOptions{Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}}})
	// Tools are not registered one by one, since the library would then refuse a call to any other.
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
			if req, ok := req.(*mcp.CallToolRequest); ok && req.Params != nil {
				call, err := t.Call(req.Params.Name, argumentsIn(req.Params.Arguments))
				if err != nil {
					return nil, err
				}
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: call.Result}}, IsError: call.Error}, nil
			}
			result, err := next(ctx, method, req)
			if list, ok := result.(*mcp.ListToolsResult); ok {
				for _, tool := range t.Offered {
					list.Tools = append(list.Tools, &mcp.Tool{Name: tool.Name, Description: tool.Description, InputSchema: json.RawMessage(tool.Parameters)})
				}
			}
			return result, err
		}
	})
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true})
	return http.MaxBytesHandler(handler, MaxCall)
}

package dialect

import (
	"strings"

	"github.com/tracegrade/tracegrade/trace"
)

// toolbox collects the tools that a run's model calls were offered.
type toolbox struct {
	offered []trace.Tool
	// ran are definitions from tools' own spans. Some libraries write something else than a schema there.
	ran  []trace.Tool
	seen map[value]bool
}

// add reads a definition or a list of them, unless the same text was read before.
func (b *toolbox) add(v value) {
	if v == "" || b.seen[v] {
		return
	}
	if b.seen == nil {
		b.seen = map[value]bool{}
	}
	b.seen[v] = true
	b.define(v, 0)
}

func (b *toolbox) define(v value, depth int) {
	if depth > maxNesting {
		return
	}
	var tool trace.Tool
	for key, member := range v.all() {
		switch key {
		case "": // an element of a list
			b.define(member.decoded(), depth+1)
		case "function", "function_declarations", "functionDeclarations", "toolSpec":
			b.define(member, depth+1)
		default:
			setTool(&tool, key, member)
		}
	}
	if tool.Name != "" {
		b.offered = append(b.offered, tool)
	}
}

func setTool(tool *trace.Tool, key string, v value) {
	switch key {
	case "name":
		tool.Name = v.text()
	case "description":
		tool.Description = v.text()
	case "parameters", "arguments", "inputSchema", "input_schema", "parameters_json_schema", "parametersJsonSchema":
		if strings.HasPrefix(string(v), `{"json":`) { // Bedrock
			v = v.get("json")
		}
		tool.Parameters = v.text()
	}
}

// addList reads definitions that are spelled out, whole or a member an attribute.
func (b *toolbox) addList(members []member) {
	for item := range items(members) {
		var tool trace.Tool
		for _, a := range item {
			if a.leaf() == "json_schema" {
				b.add(a.value)
			}
			setTool(&tool, a.key, a.value)
		}
		if tool.Name != "" {
			b.offered = append(b.offered, tool)
		}
	}
}

// tools returns the first definition under each name.
func (b *toolbox) tools() []trace.Tool {
	tools := []trace.Tool{}
	named := map[string]bool{}
	for i, tool := range append(b.offered, b.ran...) {
		if i >= len(b.offered) && value(tool.Parameters).get("type") != `"object"` {
			tool.Parameters = ""
		}
		if !named[tool.Name] {
			named[tool.Name] = true
			tools = append(tools, tool)
		}
	}
	return tools
}

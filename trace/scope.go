package trace

import "strings"

// NoValue, as a field of a Scope, matches the traces that lack the field.
const NoValue = "(none)"

// Scope narrows figures to a part of the traffic. An empty field matches every trace.
type Scope struct {
	Service     string `json:"service,omitzero" doc:"Only the traces of this service. In this and the next four, (none) means the traces that have no value."`
	Environment string `json:"environment,omitzero"`
	Agent       string `json:"agent,omitzero"`
	Model       string `json:"model,omitzero"`
	Version     string `json:"version,omitzero" doc:"The application's version."`
}

// ScopeFields names the fields of a Scope, in order.
var ScopeFields = []string{"service", "environment", "agent", "model", "version"}

// Field returns the field with one of the names in ScopeFields, or nil.
func (s *Scope) Field(name string) *string {
	return map[string]*string{"service": &s.Service, "environment": &s.Environment, "agent": &s.Agent, "model": &s.Model, "version": &s.Version}[name]
}

// Describe lists the fields that are set, as in "environment production, agent support".
func (s Scope) Describe() string {
	var parts []string
	for _, name := range ScopeFields {
		if value := *s.Field(name); value != "" {
			parts = append(parts, name+" "+value)
		}
	}
	return strings.Join(parts, ", ")
}

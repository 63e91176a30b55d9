package normalize

// CanonicalJSON returns JSON in one spelling, and any other text as it is.
func CanonicalJSON(text string) string { return canonical(text) }

// CheckArguments says how a call's arguments break its tool's JSON Schema. It is empty if they do not, or if that cannot be told.
func (n *Normalizer) CheckArguments(schema, arguments string) string {
	fault, _ := n.schemas.check(schema, arguments, new(schemaSteps))
	return fault
}

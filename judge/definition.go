package judge

// Definition is all that decides a judge's verdicts, with a library rubric spelled out.
type Definition struct {
	Rubric          string            `json:"rubric" doc:"With the choices and their values."`
	Inputs          map[string]string `json:"inputs"`
	Model           string            `json:"model" doc:"The provider's name for it."`
	Temperature     *float64          `json:"temperature,omitzero"`
	ReasoningEffort string            `json:"reasoning_effort,omitzero"`
	Prompt          string            `json:"prompt" doc:"The whole system prompt, with the worked examples."`
	RecordForm      int               `json:"record_form" doc:"Rises when an upgrade lays traces out differently."`
}

// Definition describes the judge. It holds no address and no key.
func (j *Judge) Definition() Definition {
	m := j.model.Config()
	d := Definition{
		Rubric: j.Rubric(), Inputs: map[string]string{}, Prompt: j.system, RecordForm: recordForm,
		Model: m.Model, Temperature: m.Temperature, ReasoningEffort: m.ReasoningEffort,
	}
	for _, in := range j.inputs {
		name, source := in.name, transcriptInput
		if in.optional {
			name += "?"
		}
		if in.program != nil {
			source = in.program.String()
		}
		d.Inputs[name] = source
	}
	return d
}

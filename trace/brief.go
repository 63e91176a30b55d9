package trace

// Brief returns only what a trace's scores are stored with, for those who keep many and need no text.
func (t *Trace) Brief() *Trace {
	return &Trace{
		TraceID: t.TraceID, Revision: t.Revision, Arrived: t.Arrived, Start: t.Start, SessionID: t.SessionID,
		Service: t.Service, Agent: t.Agent, Environment: t.Environment, Version: t.Version, Model: t.Model,
	}
}

package datasets

import (
	"cmp"
	"slices"
)

// Group places a case among similar ones, so that a full dataset can stay varied.
type Group struct {
	// Kind stands for the agent, the failed scorers with their labels, and the blamed tool.
	Kind string
	// Topic stands for the opening words of the conversation.
	Topic string
}

// groups counts the active and pending cases by Group. A case gives way only to one from a group that is smaller
// by two or more, so every swap makes the set more even and swapping comes to an end.
type groups struct {
	size       int
	kinds      map[string]*kind
	perProblem map[string]int
}

func newGroups() groups { return groups{kinds: map[string]*kind{}, perProblem: map[string]int{}} }

type kind struct {
	members []member
	topics  map[string]*int // how many members each has
	spare   *member         // the most dispensable one, until the kind changes
}

type member struct {
	*Entry
	topicSize *int
}

func (c *groups) kind(name string) *kind {
	if c.kinds[name] == nil {
		c.kinds[name] = &kind{topics: map[string]*int{}}
	}
	return c.kinds[name]
}

func (c *groups) add(e *Entry) {
	k := c.kind(e.Group.Kind)
	topic := cmp.Or(k.topics[e.Group.Topic], new(0))
	*topic++
	c.size++
	c.perProblem[e.Problem.ID]++
	k.topics[e.Group.Topic], k.members, k.spare = topic, append(k.members, member{e, topic}), nil
}

func (c *groups) remove(e *Entry) {
	k := c.kind(e.Group.Kind)
	*k.topics[e.Group.Topic]--
	c.size--
	c.perProblem[e.Problem.ID]--
	k.members, k.spare = slices.DeleteFunc(k.members, func(m member) bool { return m.Entry == e }), nil
}

// setProblem changes the problem of a case that has been added.
func (c *groups) setProblem(e *Entry, p Problem) {
	c.perProblem[e.Problem.ID]--
	c.perProblem[p.ID]++
	e.Problem = p
}

// caseToReplace returns the case that should make room for a newcomer from g, or nil.
func (c *groups) caseToReplace(g Group) *Entry {
	own := c.kind(g.Kind)
	if e := c.mostCrowded(); e != nil && len(c.kinds[e.Group.Kind].members) > len(own.members)+1 {
		return e
	}
	if m := own.dispensable(); m != nil && *m.topicSize > *cmp.Or(own.topics[g.Topic], new(0))+1 {
		return m.Entry
	}
	return nil
}

// mostCrowded returns the most dispensable case of the largest kind, or nil when all are pinned.
func (c *groups) mostCrowded() *Entry {
	var worst *kind
	for _, k := range c.kinds {
		if k.dispensable() != nil && (worst == nil || cmp.Or(len(k.members)-len(worst.members), k.spare.compare(worst.spare)) > 0) {
			worst = k
		}
	}
	if worst == nil {
		return nil
	}
	return worst.spare.Entry
}

func (k *kind) dispensable() *member {
	if k.spare == nil {
		for i := range k.members {
			if m := &k.members[i]; !m.Pinned && (k.spare == nil || m.compare(k.spare) > 0) {
				k.spare = m
			}
		}
	}
	return k.spare
}

// compare is positive when m is the more dispensable: of a commoner topic, or else seen less often.
func (m *member) compare(o *member) int {
	if order := cmp.Or(*m.topicSize-*o.topicSize, o.Count-m.Count); order != 0 {
		return order
	}
	return cmp.Compare(m.ID, o.ID)
}

package datasets

import "cmp"

// Group places a case among its likes, so that a full dataset can stay varied.
type Group struct {
	// Kind stands for the agent, the failed scorers with their labels, and the blamed tool.
	Kind string
	// Topic stands for the opening words of the conversation.
	Topic string
}

// crowd counts the cases that take room. A case gives way only to one from a group that is smaller
// by two or more, so every swap makes the set more even and swapping comes to an end.
type crowd struct {
	members map[*Entry]bool
	kinds   map[string]int
	topics  map[Group]int
	// spare holds the most dispensable case of each kind. It is nil after a change.
	spare map[string]*Entry
}

func newCrowd() crowd {
	return crowd{members: map[*Entry]bool{}, kinds: map[string]int{}, topics: map[Group]int{}}
}

func (c *crowd) size() int { return len(c.members) }

func (c *crowd) add(e *Entry) {
	c.members[e] = true
	c.count(e.Group, 1)
}

func (c *crowd) remove(e *Entry) {
	delete(c.members, e)
	c.count(e.Group, -1)
}

func (c *crowd) count(g Group, n int) {
	c.kinds[g.Kind] += n
	c.topics[g] += n
	c.spare = nil
}

// rivalOf returns the case that should make room for a newcomer from g, or nil.
func (c *crowd) rivalOf(g Group) *Entry {
	if e := c.mostCrowded(); e != nil && c.kinds[e.Group.Kind] > c.kinds[g.Kind]+1 {
		return e
	}
	if e := c.spares()[g.Kind]; e != nil && c.topics[e.Group] > c.topics[g]+1 {
		return e
	}
	return nil
}

// mostCrowded returns the most dispensable case of all, or nil when all are pinned.
func (c *crowd) mostCrowded() (worst *Entry) {
	for _, e := range c.spares() {
		if worst == nil || cmp.Or(cmp.Compare(c.kinds[e.Group.Kind], c.kinds[worst.Group.Kind]), c.compare(e, worst)) > 0 {
			worst = e
		}
	}
	return worst
}

func (c *crowd) spares() map[string]*Entry {
	if c.spare == nil {
		c.spare = map[string]*Entry{}
		for e := range c.members {
			if other := c.spare[e.Group.Kind]; !e.Pinned && (other == nil || c.compare(e, other) > 0) {
				c.spare[e.Group.Kind] = e
			}
		}
	}
	return c.spare
}

// compare is positive when a is the more dispensable: of a commoner topic, or else seen less often.
func (c *crowd) compare(a, b *Entry) int {
	return cmp.Or(cmp.Compare(c.topics[a.Group], c.topics[b.Group]), cmp.Compare(b.Count, a.Count), cmp.Compare(a.ID, b.ID))
}

package descriptors

import "slices"

// nameSet is a set of limits' names. Most requests have one or two, which need no map.
type nameSet struct {
	few   [4]string
	count int
	more  map[string]bool
}

func (s *nameSet) has(name string) bool {
	return slices.Contains(s.few[:s.count], name) || s.more[name]
}

// add reports whether the name is new.
func (s *nameSet) add(name string) bool {
	switch {
	case s.has(name):
		return false
	case s.count < len(s.few):
		s.few[s.count] = name
		s.count++
	case s.more == nil:
		s.more = map[string]bool{name: true}
	default:
		s.more[name] = true
	}
	return true
}

// replaced returns the names of the limits that this request's others switch
// off. A replaced limit still replaces in turn, but every chain must start at
// one that stays in force: limits that only name each other all stay.
func (p *Plan) replaced() (off nameSet) {
	replacers := p.replacers(make([]*Limit, 0, 8))
	var targets nameSet
	for _, l := range replacers {
		for _, name := range l.Replaces {
			targets.add(name)
		}
	}

	// acting holds the replacers that are in force or known to be replaced, and
	// waiting the others, by name.
	acting := make([]*Limit, 0, 8)
	var waiting map[string][]*Limit
	for _, l := range replacers {
		if !targets.has(l.Name) {
			acting = append(acting, l)
			continue
		}
		if waiting == nil {
			waiting = map[string][]*Limit{}
		}
		waiting[l.Name] = append(waiting[l.Name], l)
	}
	for next := 0; next < len(acting); next++ {
		for _, name := range acting[next].Replaces {
			if off.add(name) {
				acting = append(acting, waiting[name]...)
			}
		}
	}
	return off
}

// replacers appends the request's limits that may switch others off. Neither a
// shadow rule, an invented key nor a limit that is itself lifted may.
func (p *Plan) replacers(to []*Limit) []*Limit {
	for i := range p.Matches {
		m := &p.Matches[i]
		if m.Shadow() || m.defaulted || m.Outcome == Exempt {
			continue
		}
		for _, l := range m.limits {
			if len(l.Replaces) > 0 {
				to = append(to, l)
			}
		}
	}
	return to
}

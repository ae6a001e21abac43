package tuned

import (
	"iter"
	"slices"
)

// option is one key=value of a profile.
type option struct {
	key, value string

	// profile is the one that set the value, and stock says that it ships with
	// TuneD.
	profile string
	stock   bool

	// layer is greater for a profile than for those that it includes.
	layer int
}

// options keep the order in which their keys first appeared, which is the order
// in which TuneD applies them. The zero value is empty.
type options struct {
	keys  []string
	byKey map[string]option
}

func (o *options) set(opt option) {
	if o.byKey == nil {
		o.byKey = map[string]option{}
	}
	if _, known := o.byKey[opt.key]; !known {
		o.keys = append(o.keys, opt.key)
	}
	o.byKey[opt.key] = opt
}

func (o *options) get(key string) (option, bool) {
	opt, ok := o.byKey[key]
	return opt, ok
}

func (o *options) value(key string) string { return o.byKey[key].value }

// take removes an option and returns it.
func (o *options) take(key string) (option, bool) {
	opt, ok := o.byKey[key]
	if ok {
		delete(o.byKey, key)
		o.keys = slices.DeleteFunc(o.keys, func(k string) bool { return k == key })
	}
	return opt, ok
}

// all iterates over a snapshot, so the loop may change the options.
func (o *options) all() iter.Seq[option] {
	snapshot := make([]option, len(o.keys))
	for i, key := range o.keys {
		snapshot[i] = o.byKey[key]
	}
	return slices.Values(snapshot)
}

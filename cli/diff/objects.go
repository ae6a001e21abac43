package diff

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/hubward/hubward/cli/output"
	"github.com/hubward/hubward/internal/bundle"
	"github.com/hubward/hubward/internal/yamltext"
)

// actions are what can happen to one of a bundle's objects, in the order shown.
var actions = []string{"added", "changed", "removed", "stays"}

// objectChange is what happens to one of a bundle's objects.
type objectChange struct {
	// Action is one of actions. An object stays if it leaves the bundle, but not the cluster.
	Action string `json:"action"`
	Object string `json:"object"`
	Hook   bool   `json:"hook,omitempty"`
	Diff   string `json:"diff,omitempty"`
}

// objectID leaves out the API version, whose change makes no new object.
type objectID struct {
	group, name string
	hook        bool
}

func (o *object) id() objectID {
	name := bundle.Describe(o.Object)
	if o.GetName() == "" {
		name += "/" + o.GetGenerateName()
	}
	return objectID{o.GroupVersionKind().Group, name, o.hook}
}

// compareObjects may change the objects. With showAdded, one that is added is shown in full.
func compareObjects(before, after []*object, showAdded bool) (changes []objectChange) {
	// A chart may have several hooks of one name, for different events.
	left := map[objectID][]*object{}
	for _, obj := range before {
		left[obj.id()] = append(left[obj.id()], obj)
	}
	for _, obj := range after {
		id := obj.id()
		c := objectChange{Action: "added", Object: id.name, Hook: obj.hook}
		if olds := left[id]; len(olds) > 0 {
			left[id] = olds[1:]
			if inheritRandom(obj, olds[0]); reflect.DeepEqual(olds[0].Object, obj.Object) {
				continue
			}
			c.Action, c.Diff = "changed", objectDiff(olds[0].Object.Object, obj)
		} else if showAdded {
			c.Diff = objectDiff(nil, obj)
		}
		changes = append(changes, c)
	}
	for id, olds := range left {
		switch {
		case len(olds) == 0 || id.hook: // Nothing becomes of a hook that has run.
		case bundle.Stays(olds[0].Object):
			changes = append(changes, objectChange{Action: "stays", Object: id.name})
		default:
			changes = append(changes, objectChange{Action: "removed", Object: id.name})
		}
	}
	slices.SortStableFunc(changes, func(a, b objectChange) int {
		return cmp.Or(slices.Index(actions, a.Action)-slices.Index(actions, b.Action), cmp.Compare(a.Object, b.Object))
	})
	return changes
}

func objectDiff(before map[string]any, after *object) string {
	if after.GroupVersionKind().GroupKind() == secretKind {
		hideData(before, after.Object.Object)
	}
	// Neither conversion can fail for what was JSON.
	var old []byte
	if before != nil {
		old, _ = yamltext.Marshal(before)
	}
	current, _ := yamltext.Marshal(after.Object.Object)
	return output.Diff(old, current)
}

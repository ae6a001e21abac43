package crane

import (
	"maps"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/importer/manifest"
)

const configurationKind = "RecommendationConfiguration"

// configuration is the file from which Crane's rules get their defaults.
type configuration struct {
	// object is nil if the input has none.
	object   *manifest.Object
	defaults map[spokev1.RecommenderName]settings
	used     bool
}

func readConfiguration(objects []*manifest.Object) *configuration {
	c := &configuration{defaults: map[spokev1.RecommenderName]settings{}}
	for _, o := range objects {
		if o.Kind != configurationKind {
			continue
		}
		if c.object != nil {
			c.object.LeaveOut("Crane has one configuration, and the last in the input counts: that in %s", o.File)
		}
		c.object = o
	}
	if c.object == nil {
		return c
	}
	c.object.At("recommenderPlugins").Drop("Hubward runs no plugins")
	for _, item := range c.object.At("recommenders").Items() {
		name := spokev1.RecommenderName(manifest.Take[string](item.At("name")))
		if _, known := settingsOf[name]; !known {
			item.Drop("Hubward has no recommender %q", name)
			continue
		}
		for _, accepted := range item.At("acceptedResources").Items() {
			if accepted.At("name").Set() || accepted.At("labelSelector").Set() {
				accepted.Drop("it narrows every rule; repeat it in their resourceSelectors")
			}
		}
		item.At("acceptedResources").Dismiss("a recommender advises on each kind that it knows and a rule selects")
		c.defaults[name] = settings{}
		readSettings(name, item.At("config"), c.defaults[name])
	}
	return c
}

// defaultsOf returns the settings that a rule has unless it says otherwise.
func (c *configuration) defaultsOf(name spokev1.RecommenderName, rule *manifest.Object) settings {
	all := settings{}
	maps.Copy(all, craneDefaults[name])
	maps.Copy(all, c.defaults[name])
	if c.used = true; len(c.defaults[name]) > 0 {
		rule.At().Note("has the settings of the %s in %s", configurationKind, c.object.File)
	}
	return all
}

func (c *configuration) leaveOutUnused() {
	if c.object != nil && !c.used {
		c.object.LeaveOut("its settings go into rules, and the input has none; import them together")
	}
}

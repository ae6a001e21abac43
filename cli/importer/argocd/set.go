package argocd

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/cli/importer/bundles"
	"github.com/hubward/hubward/cli/importer/manifest"
)

// maxGenerators bounds the work, since each generator has the whole template read again.
const maxGenerators = 100

// set makes a policy for each cluster generator, since each has its own selector and values.
func (c *converter) set(o *manifest.Object) {
	spec := o.At("spec")
	if spec.At("templatePatch").Set() {
		o.LeaveOut("its templatePatch is a program, which a policy cannot run; remove it, and write what it does as overrides")
		return
	}
	spec.At("templatePatch").Strip()
	spec.At("goTemplateOptions").Dismiss("a cluster that lacks a label always fails")
	for _, key := range []string{"preservedFields", "ignoreApplicationDifferences", "applyNestedSelectors"} {
		spec.At(key).Dismiss("it is about the Applications, of which there are none")
	}
	if field := spec.At("syncPolicy", "applicationsSync"); manifest.Take[string](field) != "sync" && manifest.Peek[string](field) != "" {
		field.Warn("dropped: a policy updates its clusters, and withdraws from those that it no longer selects; see suspend and brake")
	}
	set := fleetSettings{
		goTemplate: manifest.Take[bool](spec.At("goTemplate")),
		preserve:   manifest.Take[bool](spec.At("syncPolicy", "preserveResourcesOnDeletion")),
	}
	if set.preserve {
		spec.At("syncPolicy", "preserveResourcesOnDeletion").Note("becomes deletionPolicy: Orphan; a cluster that the placement no longer selects still loses the release")
	}

	var generators []manifest.Field
	for _, item := range spec.At("generators").Items() {
		if item.At("clusters").Present() {
			generators = append(generators, item)
		} else {
			item.Drop("only the cluster generator carries over; import the Applications that this one made, without their ownerReferences")
		}
	}
	switch n := len(generators); {
	case n == 0 && !o.Failed():
		o.LeaveOut("it has no cluster generator; label its clusters and use one, or import the Applications that it made, without their ownerReferences")
	case n > maxGenerators:
		o.LeaveOut("it has over %d generators; split it", maxGenerators)
		return
	case n > 1:
		spec.At("generators").Warn("each becomes a policy of its own, so a cluster that moves from one to another is installed anew; better keep one policy, with overrides")
	}
	for i, generator := range generators {
		name := o.Name
		if i > 0 {
			name = fmt.Sprintf("%s-%d", name, i+1)
		}
		c.generate(o, generator, name, set)
	}
}

// fleetSettings are what the generators of a set share.
type fleetSettings struct{ goTemplate, preserve bool }

// hasValue finds a value in JSON that is not empty. Argo CD gives each generator an empty template.
var hasValue = regexp.MustCompile(`:("[^"]|\[[^\]]|[t\d])`)

func (c *converter) generate(o *manifest.Object, generator manifest.Field, name string, set fleetSettings) {
	clusters := generator.At("clusters")
	if hasValue.Match(manifest.Take[json.RawMessage](clusters.At("template"))) || manifest.Take[bool](clusters.At("flatList")) {
		o.LeaveOut("a generator has a template or a flatList of its own; remove it, and write what differs as overrides")
		return
	}
	selector := clusterSelector(clusters.At("selector"))
	template := expandTemplate(o, clusters.At("values"), set.goTemplate)
	metadata, spec := template.At("metadata"), template.At("spec")
	appName := manifest.Take[string](metadata.At("name"))
	if appName == "" {
		metadata.At("name").Refuse("is required")
	}
	if !followsGenerator(spec.At("destination")) {
		o.LeaveOut("its destination is not the generator's cluster, and a policy installs on the clusters that it selects; make it {{server}} or {{name}}")
	}
	rollout := rollingSync(o.At("spec", "strategy").Reopen(), manifest.Peek[map[string]string](metadata.At("labels")))
	if rollout == nil {
		automate(spec.At("syncPolicy", "automated"))
	} else {
		spec.At("syncPolicy", "automated").Dismiss("Argo CD ignores it in a rolling sync")
	}
	for _, key := range []string{"labels", "annotations", "namespace", "finalizers"} {
		metadata.At(key).Dismiss("it is for the Applications, of which there are none")
	}
	drafts := c.drafts(o, spec, name, appName)
	for _, d := range drafts {
		if d.Policy.Rollout = rollout; set.preserve {
			d.Policy.DeletionPolicy = hubv1.DeletionOrphan
		}
		d.Hold(generator.At("selector").Reopen(), "a placement selects by labels, and not by a generator's parameters")
		d.ProduceForFleet(o, []*metav1.LabelSelector{selector})
	}
}

func followsGenerator(destination manifest.Field) bool {
	server, name := manifest.Take[string](destination.At("server")), manifest.Take[string](destination.At("name"))
	return server == clusterServer || name == bundles.ClusterName
}

// clusterSelector returns a generator's selector, less the label that all of Argo CD's clusters have.
func clusterSelector(field manifest.Field) *metav1.LabelSelector {
	selector := bundles.And(bundles.TakeSelector(field))
	if selector.Size() == 0 {
		field.Note("it selects Argo CD's own cluster too, which a policy reaches only if that has joined the hub")
	}
	delete(selector.MatchLabels, secretType)
	selector.MatchExpressions = slices.DeleteFunc(selector.MatchExpressions, func(r metav1.LabelSelectorRequirement) bool { return r.Key == secretType })
	return selector
}

// rollingSync returns the stages for steps that select by labels which the Applications have from their clusters.
func rollingSync(strategy manifest.Field, appLabels map[string]string) *hubv1.Rollout {
	if manifest.Take[string](strategy.At("type")) != "RollingSync" {
		strategy.At("rollingSync").Dismiss("the strategy is not RollingSync")
		return nil
	}
	strategy.At("deletionOrder").Dismiss("a policy is withdrawn from all clusters at once")
	rollout, steps := &hubv1.Rollout{OnFailure: hubv1.FailureHalt}, strategy.At("rollingSync", "steps")
	for i, step := range steps.Items() {
		selector := &metav1.LabelSelector{MatchExpressions: manifest.Take[[]metav1.LabelSelectorRequirement](step.At("matchExpressions"))}
		for j, r := range selector.MatchExpressions {
			key, isLabel := bundles.LabelOf(appLabels[r.Key])
			if !isLabel {
				steps.Drop("the Applications' label %s is not one of their clusters', so all clusters change at once; write rollout.stages", r.Key)
				return nil
			}
			selector.MatchExpressions[j].Key = key
		}
		if _, err := metav1.LabelSelectorAsSelector(selector); err != nil {
			step.At("matchExpressions").Refuse(manifest.InvalidSelector)
		}
		stage := hubv1.Stage{Name: fmt.Sprintf("step-%d", i+1), ClusterSelector: selector}
		switch limit := step.At("maxUpdate"); string(manifest.Take[json.RawMessage](limit)) {
		case "", `"100%"`:
		case "0", `"0"`, `"0%"`:
			stage.RequireApproval = true
		default:
			limit.Warn("dropped: a stage changes all of its clusters at once; split it into stages with a size")
		}
		rollout.Stages = append(rollout.Stages, stage)
	}
	steps.Note("clusters in no step form a last stage, where Argo CD left them to a manual sync")
	return rollout
}

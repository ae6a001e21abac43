package upgrade_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/e2e/lab"
)

// facts maps the name of something to its state.
type facts map[string]string

// since says what was removed or changed since an earlier time.
func (now facts) since(before facts) (changes []string) {
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if state, found := now[name]; !found {
			changes = append(changes, name+" was removed")
		} else if state != before[name] {
			changes = append(changes, name+" was changed "+firstDifference(before[name], state))
		}
	}
	return changes
}

func firstDifference(before, now string) string {
	same := 0
	for same < min(len(before), len(now)) && before[same] == now[same] {
		same++
	}
	start := max(0, same-80)
	return fmt.Sprintf("from %.200s to %.200s", before[start:], now[start:])
}

// differences also says what was added.
func (now facts) differences(before facts) []string {
	changes := now.since(before)
	for _, name := range slices.Sorted(maps.Keys(now)) {
		if _, found := before[name]; !found {
			changes = append(changes, name+" was added")
		}
	}
	return changes
}

func (now facts) without(parts ...string) facts {
	kept := maps.Clone(now)
	maps.DeleteFunc(kept, func(name, _ string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(name, part) })
	})
	return kept
}

// snapshot is what an upgrade must leave as it is, apart from the probes.
type snapshot struct {
	// files are the nodes' own, and records the agents'.
	files, records facts

	podTemplates, rollouts facts

	// stored is every value in the objects that users and the release have stored.
	stored facts

	// The objects' UIDs and generations also show a change that was taken back.
	hubGenerations, spokeGenerations facts
}

// recordFolders are where an agent keeps its records, and their second copies.
var recordFolders = []string{"var/lib/hubward/", "var/backups/hubward/"}

// isRecord takes a name that nodeFiles has made.
func isRecord(name string) bool {
	_, file, _ := strings.Cut(name, "/")
	return slices.ContainsFunc(recordFolders, func(folder string) bool { return strings.HasPrefix(file, folder) })
}

// leadsToRecords is true for those folders, and for the ones above them but the root.
func leadsToRecords(name string) bool {
	_, file, _ := strings.Cut(name, "/")
	return slices.ContainsFunc(recordFolders, func(folder string) bool { return strings.HasPrefix(folder, file+"/") })
}

func (f *fleet) snapshot(ctx context.Context) snapshot {
	GinkgoHelper()
	s := snapshot{files: facts{}, records: facts{}, podTemplates: facts{}, rollouts: f.rollouts(ctx), stored: facts{}, hubGenerations: facts{}, spokeGenerations: facts{}}
	for name, state := range f.nodeFiles(lastWriteOf).without("probe", probeSysctl) {
		if isRecord(name) {
			s.records[name] = state
		} else if !leadsToRecords(name) {
			s.files[name] = state
		}
	}
	addObjects(ctx, f.hub, "hub", s.stored, s.hubGenerations)
	for _, spoke := range f.spokes() {
		addObjects(ctx, spoke, spoke.Name, s.stored, s.spokeGenerations)
		addPodTemplates(ctx, spoke, s.podTemplates)
	}
	return s
}

// settledSnapshot waits until two in a row are the same. Events and records are
// written a moment after the change that they tell of.
func (f *fleet) settledSnapshot(ctx context.Context) (last snapshot) {
	GinkgoHelper()
	Eventually(ctx, func() []string {
		previous := last
		last = f.snapshot(ctx)
		return append(last.since(previous), previous.since(last)...)
	}).WithPolling(time.Second).Should(BeEmpty())
	return last
}

// since lists what an upgrade must not have done. A newer version may add
// records, objects, and fields with a default.
func (s snapshot) since(before snapshot) []string {
	return slices.Concat(
		s.files.differences(before.files), s.records.since(before.records),
		s.podTemplates.differences(before.podTemplates), s.rollouts.differences(before.rollouts),
		s.stored.since(before.stored), s.hubGenerations.since(before.hubGenerations), s.spokeGenerations.since(before.spokeGenerations),
	)
}

// nodeFiles describes every file and folder of every node.
func (f *fleet) nodeFiles(describe func(fs.FileInfo, []byte) string) facts {
	GinkgoHelper()
	files := facts{}
	for _, spoke := range f.spokes() {
		for _, node := range lab.StandardNodes() {
			root := spoke.NodePath(node.Name)
			Expect(fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
				var info fs.FileInfo
				var content []byte
				if err == nil {
					info, err = entry.Info()
				}
				if err == nil && info.Mode().IsRegular() {
					content, err = os.ReadFile(filepath.Join(root, name))
				}
				if err == nil {
					files[fmt.Sprintf("%s: %s/%s", spoke.Name, node.Name, name)] = describe(info, content)
				} else if errors.Is(err, fs.ErrNotExist) {
					return nil // An agent has just removed it.
				}
				return err
			})).To(Succeed())
		}
	}
	return files
}

func contentOf(info fs.FileInfo, content []byte) string {
	return fmt.Sprintf("%s %q", info.Mode(), content)
}

// lastWriteOf also differs after a write of the same content, and for a folder,
// after a file has come and gone.
func lastWriteOf(info fs.FileInfo, content []byte) string {
	return fmt.Sprintf("%s (inode %d, written %s)", contentOf(info, content), info.Sys().(*syscall.Stat_t).Ino, info.ModTime().Format(time.StampMicro))
}

// addPodTemplates adds those of all workloads but the spoke itself.
func addPodTemplates(ctx context.Context, spoke *lab.Cluster, templates facts) {
	GinkgoHelper()
	var sets appsv1.StatefulSetList
	var deployments appsv1.DeploymentList
	Expect(spoke.Client.List(ctx, &sets)).To(Succeed())
	Expect(spoke.Client.List(ctx, &deployments)).To(Succeed())
	add := func(workload client.Object, template corev1.PodTemplateSpec) {
		if workload.GetNamespace() != lab.SpokeNamespace {
			templates[fmt.Sprintf("%s: the pod template of %s", spoke.Name, client.ObjectKeyFromObject(workload))] = generationOf(workload) + " " + asJSON(template)
		}
	}
	for _, set := range sets.Items {
		add(&set, set.Spec.Template)
	}
	for _, deployment := range deployments.Items {
		add(&deployment, deployment.Spec.Template)
	}
}

// rollouts has each staged policy's status.rollout, which says when its last
// stage began, and the events that told of its stages.
func (f *fleet) rollouts(ctx context.Context) facts {
	GinkgoHelper()
	policies, err := f.policies(ctx)
	Expect(err).NotTo(HaveOccurred())
	rollouts := facts{}
	for name, policy := range policies {
		if policy.GetPolicySpec().Rollout == nil {
			continue
		}
		status := policy.GetPolicyStatus().Rollout
		Expect(status).NotTo(BeNil(), "%s has no status.rollout", name)
		rollouts["the rollout of "+name] = asJSON([]any{status.ID, status.Revision, status.StableRevision, status.Phase, status.Stage, status.StageStartedAt, status.Begun})
		for _, event := range f.stageEvents(ctx, policy) {
			rollouts[fmt.Sprintf("the event %s of %s, %q,", event.Name, name, event.Message)] = asJSON([]any{event.Count, event.Series})
		}
	}
	return rollouts
}

func (f *fleet) stageEvents(ctx context.Context, policy client.Object) []corev1.Event {
	GinkgoHelper()
	var events corev1.EventList
	Expect(f.hub.Client.List(ctx, &events, client.MatchingFields{"involvedObject.uid": string(policy.GetUID())})).To(Succeed())
	return slices.DeleteFunc(events.Items, func(e corev1.Event) bool { return e.Reason != "Progressing" && e.Reason != "Soaking" })
}

// addObjects adds a cluster's custom resources, revisions and Secrets. It reads
// them untyped, since the working tree's types would hide a field that they lack.
func addObjects(ctx context.Context, cluster *lab.Cluster, place string, stored, generations facts) {
	GinkgoHelper()
	kinds := []schema.GroupVersionKind{corev1.SchemeGroupVersion.WithKind("Secret"), appsv1.SchemeGroupVersion.WithKind("ControllerRevision")}
	var crds apiextensionsv1.CustomResourceDefinitionList
	Expect(cluster.Client.List(ctx, &crds)).To(Succeed())
	for _, crd := range crds.Items {
		if strings.HasSuffix(crd.Spec.Group, ".hubward.dev") {
			kinds = append(kinds, schema.GroupVersionKind{Group: crd.Spec.Group, Version: "v1alpha1", Kind: crd.Spec.Names.Kind})
		}
	}
	for _, kind := range kinds {
		var list unstructured.UnstructuredList
		list.SetGroupVersionKind(kind)
		Expect(cluster.Client.List(ctx, &list)).To(Succeed())
		for _, object := range slices.DeleteFunc(list.Items, isWorkingState) {
			name := fmt.Sprintf("%s: %s %s", place, kind.Kind, path.Join(object.GetNamespace(), object.GetName()))
			generations[name] = generationOf(&object)
			addValues(stored, name+" spec", object.Object["spec"])
			addValues(stored, name+" data", object.Object["data"])
			for key, value := range object.GetLabels() {
				stored[name+" label "+key] = value
			}
			delete(stored, name+" label app.kubernetes.io/version") // It is the chart's.
		}
	}
}

// isWorkingState is true for what the programs derive from the other objects, and
// may write in a new form at any time, and for the probes.
func isWorkingState(object unstructured.Unstructured) bool {
	name := object.GetName()
	return object.GetKind() == "SpokeReport" || object.GetKind() == "NodeState" || object.GetNamespace() == lab.AgentNamespace ||
		strings.HasPrefix(name, "record") || strings.HasPrefix(name, "sh.helm.release.") || strings.Contains(name, "probe")
}

func addValues(stored facts, name string, value any) {
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for key, item := range value {
			addValues(stored, name+"."+key, item)
		}
	case []any:
		for i, item := range value {
			addValues(stored, fmt.Sprintf("%s[%d]", name, i), item)
		}
	default:
		stored[name] = fmt.Sprint(value)
	}
}

func generationOf(object client.Object) string {
	return fmt.Sprintf("generation %d of %s", object.GetGeneration(), object.GetUID())
}

func asJSON(value any) string {
	GinkgoHelper()
	data, err := json.Marshal(value)
	Expect(err).NotTo(HaveOccurred())
	return string(data)
}

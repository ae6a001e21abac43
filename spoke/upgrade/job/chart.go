package job

import (
	"bytes"
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	releasecommon "helm.sh/helm/v4/pkg/release/common"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/yaml"

	"github.com/hubward/hubward/charts"
	"github.com/hubward/hubward/internal/names"
)

const (
	// tagFile is the chart's file that gives its images their tag, unless a value does.
	tagFile = "image-tag"

	// versionLabel is on each revision that an upgrade makes, and has a digest of its version. Helm
	// hands a label on to later revisions, so it counts only on one that has that version.
	versionLabel = "hubward.dev/upgraded-to"
)

// images are the values under which the chart names its images.
var images = []string{"image", "nodeAgent.image"}

// refusal is a cause that only the cluster's owner or another version removes.
type refusal struct{ error }

func refuse(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

// target is what a release is upgraded to.
type target struct {
	version string
	chart   *chartv2.Chart
	values  map[string]any
}

// newTarget returns an image's chart, with the values that the owner gave a release.
func newTarget(packed []byte, tag string, base *releasev1.Release) (*target, error) {
	chart, err := loader.LoadArchive(bytes.NewReader(packed))
	if err != nil {
		return nil, refuse("the image %s has no usable chart: %w", tag, err)
	}
	if chart.Name() != names.Spoke {
		return nil, refuse("the image %s has the chart %s, not %s", tag, chart.Name(), names.Spoke)
	}
	// A value would pin the tag, also through the owner's next `helm upgrade`.
	chart.Files = append(slices.DeleteFunc(chart.Files, func(f *common.File) bool { return f.Name == tagFile }), &common.File{Name: tagFile, Data: []byte(tag)})
	if _, err := version.ParseSemantic(tag); err == nil && tag == chart.Metadata.AppVersion {
		chart.Metadata.Version = strings.TrimPrefix(tag, "v") // As in the packaged chart of that release.
	}

	edited, err := editedDefaults(base)
	if err != nil {
		return nil, err
	}
	values := loader.MergeMaps(edited, base.Config)
	for _, image := range images {
		// The owner may have left the repositories to the defaults of a packaged chart.
		path := image + ".repository"
		if repository := valueOf(base, path); repository != cmp.Or(stringAt(values, path), stringAt(chart.Values, path)) {
			values = loader.MergeMaps(values, nested(path, repository))
		}
	}
	return &target{version: tag, chart: chart, values: values}, nil
}

// editedDefaults returns what the owner has changed in the values.yaml of a revision's chart. This program is
// of that revision's version, so it has the original.
func editedDefaults(revision *releasev1.Release) (map[string]any, error) {
	file, err := charts.FS.ReadFile("spoke/values.yaml")
	if err != nil {
		return nil, err
	}
	// As in a stored revision, numbers are floats here.
	var original map[string]any
	if err := yaml.Unmarshal(file, &original); err != nil {
		return nil, err
	}
	return difference(revision.Chart.Values, original), nil
}

func difference(values, original map[string]any) map[string]any {
	changed := map[string]any{}
	for key, value := range values {
		inner, isMap := value.(map[string]any)
		if was, wasMap := original[key].(map[string]any); isMap && wasMap {
			if inner = difference(inner, was); len(inner) > 0 {
				changed[key] = inner
			}
		} else if !reflect.DeepEqual(value, original[key]) {
			changed[key] = value
		}
	}
	return changed
}

func nested(path, value string) map[string]any {
	if key, rest, found := strings.Cut(path, "."); found {
		return map[string]any{key: nested(rest, value)}
	}
	return map[string]any{path: value}
}

func stringAt(values common.Values, path string) string {
	value, _ := values.PathValue(path)
	text, _ := value.(string)
	return text
}

func valueOf(revision *releasev1.Release, path string) string {
	return cmp.Or(stringAt(revision.Config, path), stringAt(revision.Chart.Values, path))
}

// pinnedTag returns the tag that a revision's values give one of the images, if any.
func pinnedTag(revision *releasev1.Release, image string) string {
	tag, _, _ := strings.Cut(valueOf(revision, image+".tag"), "@")
	return tag
}

// versionOf returns the tag of a revision's spoke, as the chart works it out.
func versionOf(revision *releasev1.Release) string {
	var built string
	for _, file := range revision.Chart.Files {
		if file.Name == tagFile {
			built = strings.TrimSpace(string(file.Data))
		}
	}
	return cmp.Or(pinnedTag(revision, "image"), built, revision.Chart.Metadata.AppVersion)
}

func labelFor(version string) string { return names.DigestOf(version).String() }

// chosenByUpgrade reports whether a SpokeUpgrade, and not the owner, chose a revision's version.
func chosenByUpgrade(revision *releasev1.Release) bool {
	return revision.Labels[versionLabel] == labelFor(versionOf(revision))
}

// checkBase refuses a release that its owner has not left to the hub.
func checkBase(base *releasev1.Release, tag string) error {
	if base.Info.Status != releasecommon.StatusDeployed {
		return refuse("revision %d of the Helm release %s is %s; finish that with helm upgrade or helm rollback", base.Version, base.Name, base.Info.Status)
	}
	for _, image := range images {
		if pinned := pinnedTag(base, image); pinned != "" && pinned != tag {
			return refuse("the cluster's owner has pinned %s.tag to %s; clear that value in its spoke chart", image, pinned)
		}
	}
	return nil
}

// checkDirection lets a cluster go to an older version only to undo an upgrade. An old chart may allow
// what its successors do not. history is oldest first.
func checkDirection(history []*releasev1.Release, t *target) error {
	base := history[len(history)-1]
	has, err := version.ParseSemantic(base.Chart.Metadata.AppVersion)
	gets, getsErr := version.ParseSemantic(t.chart.Metadata.AppVersion)
	// Only the history orders the builds of one appVersion.
	ran := func(r *releasev1.Release) bool {
		return r.Info.Status == releasecommon.StatusSuperseded && versionOf(r) == t.version
	}
	older := err == nil && getsErr == nil && (gets.LessThan(has) || (gets.EqualTo(has) && slices.ContainsFunc(history, ran)))
	owners := 0
	for i, r := range history {
		if !chosenByUpgrade(r) {
			owners = i
		}
	}
	if older && !slices.ContainsFunc(history[owners:], ran) {
		return refuse("%s is older than the cluster's %s; a cluster goes back only to a version that it has run since its owner last chose one", t.version, versionOf(base))
	}
	return nil
}

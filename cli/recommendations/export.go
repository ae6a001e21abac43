package recommendations

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kustomize "sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"
	"sigs.k8s.io/yaml"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/remote"
	"github.com/hubward/hubward/cli/userfile"
	"github.com/hubward/hubward/internal/advice"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/internal/yamltext"
)

func newExport(filter *adviceFilter) *cobra.Command {
	var e exporter
	cmd := &cobra.Command{
		Use:   "export [NAME | KIND/NAME]...",
		Short: "Write advice as Kustomize patches, for workloads that are kept in Git",
		Long: "Write advice as Kustomize patches: a Component for each namespace, to list under `components:`.\n" +
			"For what a bundle applies, it writes an override for the bundle's policy instead.\n" +
			"Earlier patches in the folder stay, since taking one away would revert its workload.\n\n" +
			"On a hub, choose clusters with --cluster or --clusters. Each gets a folder of its own in --dir.\n" + remote.ExitCodes,
		Example: "  hubward recommendations export -n shop --dir overlays/edge-1/right-size\n  hubward recommendations export --clusters region=eu",
		RunE: func(cmd *cobra.Command, args []string) error {
			s, err := filter.surveyChosen(cmd, false)
			if err != nil {
				return err
			}
			if !s.isSilent() {
				if err = s.narrow(args, leadingAdvice); err == nil {
					err = e.exportAll(cmd, s)
				}
			}
			return s.finish(cmd, err)
		},
	}
	filter.addAtRiskFlag(cmd)
	cmd.Flags().StringVar(&e.dir, "dir", "right-size", "The folder to write in.")
	cmd.Flags().BoolVar(&e.omitNamespace, "omit-namespace", false, "For manifests that name no namespace, and get one only from the Kustomization that lists the Component.")
	return cmd
}

// exporter writes advice to files.
type exporter struct {
	dir           string
	omitNamespace bool
}

// exportAll continues after advice that it cannot export.
func (e exporter) exportAll(cmd *cobra.Command, s *survey) error {
	if len(s.recs) == 0 {
		fmt.Fprintln(cmd.OutOrStdout(), "No workload should change.")
	}
	log := &journal{out: cmd.OutOrStdout(), notes: cmd.ErrOrStderr()}
	err := s.each(cmd.Context(), func(ctx context.Context, cluster string, c client.Client, recs []*spokev1.Recommendation) error {
		own := exporter{filepath.Join(e.dir, cluster), e.omitNamespace}
		for _, rec := range recs {
			switch file, err := own.export(ctx, cluster, c, rec); {
			case isLost(err):
				return err
			case err != nil:
				log.fail(describe(cluster, rec) + ": " + err.Error())
			default:
				log.succeed(file+": "+advice.Change(rec.Status.Current, rec.Status.Advised), "")
			}
		}
		return nil
	})
	if err == nil && log.failed > 0 {
		return fmt.Errorf("%s could not be exported", text.Count(log.failed, "workload"))
	}
	return err
}

// export returns the path of the file that has the advice. What a cluster says must not lead into
// another's folder, or to an override for another.
func (e exporter) export(ctx context.Context, cluster string, c client.Client, rec *spokev1.Recommendation) (string, error) {
	if len(validation.IsDNS1123Label(rec.Namespace)) > 0 {
		return "", fmt.Errorf("%q is not a namespace", rec.Namespace)
	}
	if b := rec.Status.Bundle; b != nil && cluster != "" && b.Cluster != "" && b.Cluster != cluster {
		return "", fmt.Errorf("its advice is for the cluster %q; run its rule again", b.Cluster)
	}
	if rec.Status.Action != spokev1.ActionCreate {
		if err := checkPatch(ctx, c, rec); err != nil {
			return "", err
		}
	}
	if rec.Status.Bundle != nil {
		return addToBundle(e.dir, rec.Status.Bundle)
	}
	return e.addToComponent(rec)
}

// addToComponent adds a file to the Component of the advice's namespace.
func (e exporter) addToComponent(rec *spokev1.Recommendation) (string, error) {
	dir := filepath.Join(e.dir, rec.Namespace)
	index := filepath.Join(dir, "kustomization.yaml")
	component, err := readComponent(index)
	if err != nil {
		return "", err
	}
	target := rec.Spec.TargetRef
	file := names.Child(target.Name, string(rec.Spec.Recommender), target.Kind, string(rec.Status.Action)) + ".yaml"
	content := []byte(rec.Status.Manifest)
	if rec.Status.Action == spokev1.ActionCreate {
		component.Resources = append(slices.DeleteFunc(component.Resources, func(path string) bool { return path == file }), file)
	} else if content, err = e.addPatch(component, file, *rec.Status.Patch); err != nil {
		return "", err
	}
	data, err := yamltext.Marshal(component)
	if err := errors.Join(err, os.MkdirAll(dir, 0o755)); err != nil {
		return "", err
	}
	path := filepath.Join(dir, file)
	if err := os.WriteFile(path, content, 0o644); err != nil {
		return "", err
	}
	return path, os.WriteFile(index, data, 0o644)
}

// addPatch lists a patch in a Component, and returns its file's content.
//
// A patch with a target changes all that it matches, or silently nothing. One that names its object instead
// fails the build unless exactly one matches. A JSON patch cannot do that, so an empty patch does it first.
func (e exporter) addPatch(component *kustomize.Kustomization, file string, patch spokev1.Patch) ([]byte, error) {
	ref := patch.Target
	if e.omitNamespace {
		ref.Namespace = ""
	}
	if patch.Type != advice.JSONPatch {
		component.Patches = append(slices.DeleteFunc(component.Patches, func(p kustomize.Patch) bool { return p.Path == file }), kustomize.Patch{Path: file})
		return namingPatch(ref, patch.Data)
	}
	empty, err := namingPatch(ref, "{}")
	if err != nil {
		return nil, err
	}
	component.Patches = slices.DeleteFunc(component.Patches, func(p kustomize.Patch) bool { return p.Path == file || p.Patch == string(empty) })
	component.Patches = append(component.Patches, kustomize.Patch{Patch: string(empty)}, kustomize.Patch{Path: file, Target: &kustomize.Selector{ResId: resid.ResId{
		Gvk:  resid.Gvk{Group: regexp.QuoteMeta(advice.GroupKind(ref.APIVersion, ref.Kind).Group), Kind: ref.Kind},
		Name: regexp.QuoteMeta(ref.Name), Namespace: cmp.Or(ref.Namespace, resid.DefaultNamespace),
	}}})
	return yamltext.FromJSON([]byte(patch.Data))
}

func readComponent(path string) (*kustomize.Kustomization, error) {
	component := &kustomize.Kustomization{}
	data, err := readExport(path)
	if errors.Is(err, fs.ErrNotExist) {
		component.APIVersion, component.Kind = kustomize.ComponentVersion, kustomize.ComponentKind
		return component, nil
	} else if err != nil {
		return nil, err
	}
	if yaml.UnmarshalStrict(data, component) != nil || component.Kind != kustomize.ComponentKind {
		return nil, fmt.Errorf("%s is not a Kustomize Component; choose another --dir", path)
	}
	return component, nil
}

// readExport reads a file of an earlier export.
func readExport(path string) ([]byte, error) {
	file, err := new(userfile.Reader).ReadRegular(path)
	if err != nil {
		return nil, err
	}
	// This holds the file to the limits, which a strict parser lacks.
	if _, err := new(userfile.Parser).Parse(file.Data); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return file.Data, nil
}

// checkPatch refuses advice on a workload that has changed since.
func checkPatch(ctx context.Context, c client.Client, rec *spokev1.Recommendation) error {
	switch patch := rec.Status.Patch; {
	case patch == nil:
		return errors.New("its Recommendation has no patch")
	case patch.Subresource != "":
		return errors.New("its kind may keep the replicas in any field; set them by hand")
	}
	return advice.WithLive(ctx, c, rec.Spec.TargetRef, func(live *advice.Live) error {
		if !live.Has(rec.Status.Current) && !live.Has(rec.Status.Advised) {
			return advice.ErrStale
		}
		return nil
	})
}

// namingPatch returns a strategic merge patch that names its object.
func namingPatch(ref spokev1.TargetReference, data string) ([]byte, error) {
	obj := advice.Object(ref)
	if err := json.Unmarshal([]byte(data), &obj.Object); err != nil {
		return nil, fmt.Errorf("reading its patch: %w", err)
	}
	return yamltext.Marshal(obj.Object)
}

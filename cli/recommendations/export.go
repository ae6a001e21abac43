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
	"sigs.k8s.io/controller-runtime/pkg/client"
	kustomize "sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"
	"sigs.k8s.io/yaml"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/output"
	"github.com/hubward/hubward/cli/userfile"
	"github.com/hubward/hubward/internal/advice"
	"github.com/hubward/hubward/internal/names"
)

func newExport(filter *adviceFilter) *cobra.Command {
	var e exporter
	cmd := &cobra.Command{
		Use:   "export [NAME | KIND/NAME]...",
		Short: "Write advice as Kustomize patches, for workloads that are kept in Git",
		Long: "Write advice as Kustomize patches: a Component for each namespace, to list under `components:`.\n" +
			"For what a bundle applies, it writes an override for the bundle's policy instead.\n" +
			"Earlier patches in the folder stay, since taking one away would revert its workload.",
		Example: "  hubward recommendations export -n shop --dir overlays/edge-1/right-size",
		RunE: func(cmd *cobra.Command, args []string) error {
			c, recs, err := filter.find(cmd.Context(), args, false)
			if err != nil {
				return err
			}
			var failures []error
			recs = leadingAdvice(recs)
			for _, rec := range recs {
				if file, err := e.export(cmd.Context(), c, rec); err != nil {
					failures = append(failures, errors.New(output.Line(advice.Describe(rec.Spec.TargetRef)+": "+err.Error())))
				} else {
					fmt.Fprintf(cmd.OutOrStdout(), "%s: %s\n", file, output.Line(advice.Change(rec.Status.Current, rec.Status.Advised)))
				}
			}
			if len(recs) == 0 {
				fmt.Fprintln(cmd.OutOrStdout(), "No workload should change.")
			}
			return errors.Join(failures...)
		},
	}
	cmd.Flags().StringVar(&e.dir, "dir", "right-size", "The folder to write in.")
	cmd.Flags().BoolVar(&e.omitNamespace, "omit-namespace", false, "For manifests that name no namespace, and get one only from the Kustomization that lists the Component.")
	return cmd
}

// exporter writes advice to files.
type exporter struct {
	dir           string
	omitNamespace bool
}

// export returns the path of the file that has the advice.
func (e exporter) export(ctx context.Context, c client.Client, rec *spokev1.Recommendation) (string, error) {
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
	data, err := yaml.Marshal(component)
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
	return yaml.JSONToYAML([]byte(patch.Data))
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
	return yaml.Marshal(obj.Object)
}

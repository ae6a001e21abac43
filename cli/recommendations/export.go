package recommendations

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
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
	var dir string
	cmd := &cobra.Command{
		Use:   "export [NAME | KIND/NAME]...",
		Short: "Write advice as Kustomize patches, for workloads that are kept in Git",
		Long: "Write advice as Kustomize patches: a Component for each namespace, to list under `components:`.\n" +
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
				if file, err := exportAdvice(cmd.Context(), c, rec, filepath.Join(dir, rec.Namespace)); err != nil {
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
	cmd.Flags().StringVar(&dir, "dir", "right-size", "The folder to write in.")
	return cmd
}

// exportAdvice adds a file to the Component in dir, and returns its path.
func exportAdvice(ctx context.Context, c client.Client, rec *spokev1.Recommendation, dir string) (string, error) {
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
	} else {
		patch, err := patchToExport(ctx, c, rec)
		if err != nil {
			return "", err
		}
		if content, err = kustomizePatch(patch); err != nil {
			return "", err
		}
		if !slices.ContainsFunc(component.Patches, func(p kustomize.Patch) bool { return p.Path == file }) {
			component.Patches = append(component.Patches, kustomize.Patch{Path: file, Target: kustomizeTarget(patch.Target)})
		}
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

func readComponent(path string) (*kustomize.Kustomization, error) {
	component := &kustomize.Kustomization{}
	file, err := new(userfile.Reader).ReadRegular(path)
	if errors.Is(err, fs.ErrNotExist) {
		component.APIVersion, component.Kind = kustomize.ComponentVersion, kustomize.ComponentKind
		return component, nil
	} else if err != nil {
		return nil, err
	}
	// This holds the file to the limits, which the strict parser below lacks.
	if _, err := new(userfile.Parser).Parse(file.Data); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if yaml.UnmarshalStrict(file.Data, component) != nil || component.Kind != kustomize.ComponentKind {
		return nil, fmt.Errorf("%s is not a Kustomize Component; choose another --dir", path)
	}
	return component, nil
}

// patchToExport refuses advice on a workload that has changed since.
func patchToExport(ctx context.Context, c client.Client, rec *spokev1.Recommendation) (*spokev1.Patch, error) {
	patch := rec.Status.Patch
	switch {
	case patch == nil:
		return nil, errors.New("its Recommendation has no patch")
	case patch.Subresource != "":
		return nil, errors.New("its kind may keep the replicas in any field; set them by hand")
	}
	return patch, advice.WithLive(ctx, c, rec.Spec.TargetRef, func(live *advice.Live) error {
		if !live.Has(rec.Status.Current) && !live.Has(rec.Status.Advised) {
			return advice.ErrStale
		}
		return nil
	})
}

func kustomizePatch(patch *spokev1.Patch) ([]byte, error) {
	if patch.Type == advice.JSONPatch {
		return yaml.JSONToYAML([]byte(patch.Data))
	}
	obj := &unstructured.Unstructured{Object: map[string]any{}}
	if err := yaml.Unmarshal([]byte(patch.Data), &obj.Object); err != nil {
		return nil, fmt.Errorf("reading its patch: %w", err)
	}
	obj.SetAPIVersion(patch.Target.APIVersion)
	obj.SetKind(patch.Target.Kind)
	obj.SetName(patch.Target.Name)
	return yaml.Marshal(obj.Object)
}

// kustomizeTarget also matches a manifest that gets its namespace only later,
// which Kustomize takes to be in default.
func kustomizeTarget(ref spokev1.TargetReference) *kustomize.Selector {
	return &kustomize.Selector{ResId: resid.ResId{
		Gvk:  resid.Gvk{Group: regexp.QuoteMeta(advice.GroupKind(ref.APIVersion, ref.Kind).Group), Kind: ref.Kind},
		Name: regexp.QuoteMeta(ref.Name), Namespace: ref.Namespace + "|default",
	}}
}

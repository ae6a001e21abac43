// Package diff is the command that shows which clusters would gain, lose or change what
// if some manifests were applied to the hub. It writes nothing.
package diff

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/command"
	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/cli/output"
)

// The exit codes of `hubward diff` are those of kubectl diff.
const (
	exitDifferent = 1
	exitFailed    = 2
)

// NewCommand returns `hubward diff`.
func NewCommand(kube *genericclioptions.ConfigFlags) *cobra.Command {
	var (
		files  manifestFiles
		format output.Format
	)
	cmd := &cobra.Command{
		Use:   "diff -f FILE",
		Short: "Show which clusters would gain, lose or change what",
		Long: `Show which clusters would gain, lose or change what, if some policies, ClusterGrants or labels of Spokes were applied.
A bundle's changes are shown object by object, for which this machine fetches its chart or artifact.
Nothing is written. The exit code is 0 if no cluster is affected, 1 if one is, and 2 for an error.`,
		Example: "  hubward diff -f policy.yaml",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(files.paths) == 0 || len(args) > 0 {
				return command.WithExitCode(errors.New("name each file with -f"), exitFailed)
			}
			found, err := diff(cmd, kube, files)
			if err == nil {
				err = command.Show(cmd, format, found)
			}
			if err != nil {
				return command.WithExitCode(err, exitFailed)
			}
			if len(found.Policies) > 0 {
				cmd.SilenceErrors = true
				return command.WithExitCode(errors.New("clusters are affected"), exitDifferent)
			}
			return nil
		},
	}
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return command.WithExitCode(err, exitFailed) })
	cmd.Flags().StringSliceVarP(&files.paths, "filename", "f", nil, "A file or folder of manifests, or - for standard input. May be repeated.")
	cmd.Flags().BoolVarP(&files.recursive, "recursive", "R", false, "Read the folders within a folder too.")
	command.AddHubNamespace(cmd)
	format.AddFlag(cmd)
	return cmd
}

func diff(cmd *cobra.Command, kube *genericclioptions.ConfigFlags, files manifestFiles) (effects, error) {
	manifests, err := files.read(command.Stdin(cmd))
	if err != nil {
		return effects{}, err
	}
	hub, err := command.ConnectToHub(cmd, kube)
	if err != nil {
		return effects{}, err
	}
	namespace, explicit, err := kube.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return effects{}, err
	}
	builder := resource.NewBuilder(kube).Unstructured().NamespaceParam(namespace).DefaultNamespace().Flatten()
	if explicit {
		builder.RequireNamespace()
	}
	for _, file := range manifests {
		builder.Stream(bytes.NewReader(file.Data), file.Name)
	}
	infos, err := builder.Do().Infos()
	if missing, ok := errors.AsType[*meta.NoKindMatchError](err); ok && missing.GroupKind.Group == spokev1.GroupVersion.Group {
		// The error's own advice is to install the spoke's CRDs on the hub.
		return effects{}, fmt.Errorf("a %s is applied on a spoke, and this command previews policies and Spokes on the hub; leave it out, or use kubectl diff on that cluster", missing.GroupKind.Kind)
	} else if ok && missing.GroupKind.Group == hubv1.GroupVersion.Group {
		// The error's own advice is to install CRDs, which a hub has.
		cause, _, _ := strings.Cut(err.Error(), "\n")
		return effects{}, fmt.Errorf("%s; check how kind and apiVersion are spelled, or upgrade the hub", cause)
	} else if err != nil {
		return effects{}, err
	}
	if len(infos) == 0 {
		return effects{}, files.errEmpty()
	}
	var proposed []client.Object
	for _, info := range infos {
		obj, err := propose(cmd.Context(), hub, info.Object.(*unstructured.Unstructured), cmd.ErrOrStderr())
		if err != nil {
			return effects{}, fmt.Errorf("%s: %w", info.Source, err)
		}
		if obj != nil {
			proposed = append(proposed, obj)
		}
	}
	f, err := newForecast(cmd.Context(), hub, proposed, secretsIn(infos), cmd.ErrOrStderr())
	if err != nil {
		return effects{}, err
	}
	// An interrupt would otherwise read as a source that cannot be fetched.
	return f.effects(cmd.Context()), cmd.Context().Err()
}

// secretsIn returns the Secrets among the manifests as the hub would store them, for a bundle's
// login and values. One that the hub would refuse is left out.
func secretsIn(infos []*resource.Info) map[client.ObjectKey]*corev1.Secret {
	secrets := map[client.ObjectKey]*corev1.Secret{}
	for _, info := range infos {
		manifest, secret := info.Object.(*unstructured.Unstructured), &corev1.Secret{}
		if manifest.GroupVersionKind().GroupKind() != secretKind || runtime.DefaultUnstructuredConverter.FromUnstructured(manifest.Object, secret) != nil {
			continue
		}
		data := map[string][]byte{}
		maps.Copy(data, secret.Data)
		for key, value := range secret.StringData {
			data[key] = []byte(value)
		}
		secret.Data, secrets[client.ObjectKeyFromObject(secret)] = data, secret
	}
	return secrets
}

// propose returns a manifest as the hub would store it, or nil if placement does
// not depend on it.
func propose(ctx context.Context, hub client.Client, manifest *unstructured.Unstructured, notes io.Writer) (client.Object, error) {
	gvk := manifest.GroupVersionKind()
	typed, _ := hub.Scheme().New(gvk)
	_, isPolicy := typed.(hubv1.Policy)
	_, isSpoke := typed.(*hubv1.Spoke)
	_, isGrant := typed.(*hubv1.ClusterGrant)
	switch previewed := isPolicy || isSpoke || isGrant; {
	case previewed && manifest.GetName() == "":
		return nil, fmt.Errorf("a %s has no metadata.name; give it one", gvk.Kind)
	case previewed:
		if err := dryRun(ctx, hub, manifest); err != nil {
			return nil, err
		}
	case gvk.Group == "" && (gvk.Kind == "Secret" || gvk.Kind == "ConfigMap"):
		return fleet.WithoutContent(gvk.Kind, manifest), nil
	default:
		fmt.Fprintf(notes, "Skipping the %s %s, which is neither a policy nor a Spoke.\n", gvk.Kind, manifest.GetName())
		return nil, nil
	}
	return typed.(client.Object), hub.Scheme().Convert(manifest, typed, nil)
}

// dryRun has the API server validate a manifest, and fill in its defaults. Its
// spec replaces the live one, and its labels and annotations are added.
func dryRun(ctx context.Context, hub client.Client, manifest *unstructured.Unstructured) error {
	hub = client.NewDryRunClient(client.WithFieldValidation(hub, "Strict"))
	for {
		live := manifest.DeepCopy()
		err := hub.Get(ctx, client.ObjectKeyFromObject(manifest), live)
		if apierrors.IsNotFound(err) {
			manifest.SetResourceVersion("")
			return hub.Create(ctx, manifest)
		} else if err != nil {
			return err
		}
		manifest.SetUID(live.GetUID())
		manifest.SetResourceVersion(live.GetResourceVersion())
		manifest.SetLabels(labels.Merge(live.GetLabels(), manifest.GetLabels()))
		manifest.SetAnnotations(labels.Merge(live.GetAnnotations(), manifest.GetAnnotations()))
		if err := hub.Update(ctx, manifest); !apierrors.IsConflict(err) {
			return err
		}
	}
}

package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/bundle"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/spoke/bundle/access"
	"github.com/hubward/hubward/spoke/bundle/problem"
	"github.com/hubward/hubward/spoke/failures"
)

const maxCauseBytes = 200

// judge returns the problem that a dry run's refusal is, or nil if the write may yet succeed.
func (s *Set) judge(ctx context.Context, it *item) error {
	c := it.change
	if !isRefusal(c.refusal) || (!access.LacksRight(c.refusal) && s.awaitsAnother(it)) {
		return nil
	}
	fields := invalidFields(c.refusal)
	if c.live == nil || len(fields) == 0 {
		return s.Explain(c.refusal)
	}
	// If the same object could be created, only the change is at fault. The API server validates
	// before it finds that the name is taken, so a typo never gets an object deleted.
	if err := s.Create(ctx, it.resource, it.want, s.Manager, metav1.DryRunAll); isRefusal(err) && !apierrors.IsAlreadyExists(err) {
		return s.Explain(err)
	} else if !apierrors.IsAlreadyExists(err) {
		return s.Explain(c.refusal)
	}
	stale := "spec." + staleStrategy(c.body, c.live) + ".rollingUpdate"
	if fields = slices.DeleteFunc(fields, func(cause metav1.StatusCause) bool { return cause.Field == stale }); len(fields) == 0 {
		c.refusal = nil
		return nil
	}
	return s.judgeImmutable(it, immutableField(it, fields[0].Field))
}

// judgeImmutable has an object created again if it allows that.
func (s *Set) judgeImmutable(it *item, field string) error {
	says := func(annotation string) bool {
		return it.want.GetAnnotations()[annotation] == "true" || it.change.live.GetAnnotations()[annotation] == "true"
	}
	switch holdsData := bundle.HoldsData(it.want); {
	case s.BeforeHooks && !it.early:
		return nil
	case says(spokev1.RecreateAnnotation) && (!holdsData || says(spokev1.PruneAnnotation)):
		it.change.refusal, it.change.recreate = nil, true
		return nil
	case holdsData:
		return problem.Stalled(reasons.ImmutableField, `%s cannot be changed; undo the edit. Creating the object again destroys its data, and needs both %s and %s to be "true"`,
			field, spokev1.RecreateAnnotation, spokev1.PruneAnnotation)
	default:
		return problem.Stalled(reasons.ImmutableField, `%s cannot be changed; undo the edit, or give the object the annotation %s: "true" to have it deleted and created again`,
			field, spokev1.RecreateAnnotation)
	}
}

// immutableField names the field. For some kinds, the API server names only the whole spec.
func immutableField(it *item, named string) string {
	want, live := it.want.Object["spec"], it.change.live.Object["spec"]
	spec, isMap := want.(map[string]any)
	liveSpec, _ := live.(map[string]any)
	if named != "spec" || !isMap {
		return named
	}
	mutable := []string{"replicas", "ordinals", "template", "updateStrategy", "revisionHistoryLimit", "persistentVolumeClaimRetentionPolicy", "minReadySeconds"}
	var changed []string
	for field, value := range spec {
		if !slices.Contains(mutable, field) && !isSubset(value, liveSpec[field]) {
			changed = append(changed, "spec."+field)
		}
	}
	if slices.Sort(changed); len(changed) == 0 {
		return named
	}
	return strings.Join(changed, " or ")
}

// awaitsAnother reports whether another write of the set may end a refusal: that of the object's
// CRD, of an admission rule, or of an object that the refusal says is missing.
func (s *Set) awaitsAnother(it *item) bool {
	// The message begins with the object's own kind and name, which others may share.
	message, malformed := strings.ToLower(it.change.refusal.Error()), IsMalformed(it.change.refusal)
	if _, cause, found := strings.Cut(message, " is forbidden: "); found {
		message = cause
	}
	return slices.ContainsFunc(s.items, func(other *item) bool {
		switch {
		case other == it || other.change == nil:
			return false
		case other.id.Kind == "CustomResourceDefinition":
			return slices.Contains(bundle.KindsOf(other.want), it.want.GroupVersionKind())
		case malformed:
			return false
		case other.id.Group == "admissionregistration.k8s.io", other.id.Kind == "ResourceQuota", other.id.Kind == "LimitRange":
			return true
		case other.id.Kind == "Namespace":
			return other.id.Name == it.id.Namespace
		default:
			return other.change.live == nil && strings.Contains(message, strings.ToLower(other.id.Kind)) && strings.Contains(message, other.id.Name)
		}
	})
}

// isRefusal reports whether the API server would give the same answer again.
func isRefusal(err error) bool {
	return failures.IsRefusal(err) || IsMalformed(err) || (err != nil && strings.Contains(err.Error(), "denied the request"))
}

// IsMalformed reports whether an object does not fit its kind's schema. Server-side apply
// answers an unknown field or a wrong type with an internal error.
func IsMalformed(err error) bool {
	return len(invalidFields(err)) > 0 || (err != nil && strings.Contains(err.Error(), "failed to create typed patch object")) ||
		(apierrors.IsBadRequest(err) && strings.Contains(err.Error(), "cannot be handled as"))
}

func invalidFields(err error) (fields []metav1.StatusCause) {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsInvalid(err) && status.ErrStatus.Details != nil {
		for _, cause := range status.ErrStatus.Details.Causes {
			if cause.Field != "" {
				fields = append(fields, cause)
			}
		}
	}
	return fields
}

// Explain turns the error of a call for an object into a problem. It returns an error that a retry
// may mend as it is.
func (c *Cluster) Explain(err error) error {
	if _, isProblem := errors.AsType[*problem.Error](err); isProblem {
		return err
	}
	switch fields := invalidFields(err); {
	case access.LacksRight(err) && c.Key.Namespace == "":
		return problem.Stalled(reasons.ApplyRefused, "the role in the spoke chart's bundles.clusterRole lacks a right: %w", err)
	case access.LacksRight(err):
		return problem.Stalled(reasons.ApplyRefused, "a Bundle has only the rights that the RoleBinding hubward-bundles gives in its namespace: %w", err)
	case len(fields) > 0:
		// The whole message may repeat the whole object.
		causes := make([]string, len(fields))
		for i, cause := range fields {
			causes[i] = fmt.Sprintf("%s: %s", cause.Field, text.Line(cause.Message, maxCauseBytes))
		}
		return problem.Stalled(reasons.ApplyRefused, "%s", text.Some(causes, 2))
	case isRefusal(err):
		return problem.Stalled(reasons.ApplyRefused, "%w", err)
	case err != nil && strings.Contains(err.Error(), "failed calling webhook"), apierrors.IsNotFound(err):
		// The bundle itself may bring the webhook, the namespace or the kind.
		return problem.Waiting(reasons.Progressing, "%w", err)
	default:
		return err
	}
}

func finalizersOf(obj *bundle.Object) string {
	if len(obj.GetFinalizers()) == 0 {
		return ""
	}
	return ", and waits for the finalizer " + text.Some(obj.GetFinalizers(), 3)
}

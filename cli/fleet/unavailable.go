package fleet

import (
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/hubward/hubward/internal/kinds"
)

// IsUnavailable reports whether a list or a watch failed because the user's role does not
// cover the kind, or the cluster lacks its CRD. Both are usual after a release adds a kind.
func IsUnavailable(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || meta.IsNoMatchError(err)
}

// WhyUnavailable gives the cause and the fix for an error that IsUnavailable. resource is
// the kind's name in RBAC, and side is "hub" or "spoke".
func WhyUnavailable(err error, resource, side string) string {
	if apierrors.IsForbidden(err) {
		return fmt.Sprintf("you may not list %s.%s.hubward.dev; ask for that right", resource, side)
	}
	return fmt.Sprintf("the cluster does not serve %s.%s.hubward.dev; upgrade its %[2]s chart", resource, side)
}

// CheckListed returns an error if Read could not list a kind's policies. The absence of one
// from the model then means nothing.
func (m *Model) CheckListed(kind *kinds.Kind) error {
	if why, unlisted := m.unlisted[kind.Name]; unlisted {
		return fmt.Errorf("reading the policies of kind %s: %s", kind.PolicyName, why)
	}
	return nil
}

package function

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
)

func TestWhichDeletedFunctionsKeepTheirSubscription(t *testing.T) {
	key := kinds.Key{Kind: spokev1.FunctionKind, Namespace: "default", Name: "f"}
	for name, c := range map[string]struct {
		deliveredAs, orphaned, retired string
		keeps                          bool
	}{
		"made by hand":                     {"", "", "", false},
		"delivered, and deleted by hand":   {key.String(), "", "", true},
		"withdrawn for good":               {key.String(), "", "true", false},
		"moved":                            {key.String(), "", "false", true},
		"an orphan":                        {key.String(), "true", "", false},
		"an orphan whose policy has moved": {key.String(), "true", "false", true},
	} {
		f := &spokev1.Function{ObjectMeta: metav1.ObjectMeta{
			Namespace: key.Namespace, Name: key.Name, Labels: map[string]string{spokev1.OrphanedLabel: c.orphaned},
			Annotations: map[string]string{spokev1.DeliveredAsAnnotation: c.deliveredAs, spokev1.RetiredAnnotation: c.retired},
		}}
		if got := isStillPlaced(f); got != c.keeps {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

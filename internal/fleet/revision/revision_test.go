package revision

import (
	"context"
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/render"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/kinds"
)

var (
	key     = kinds.Key{Kind: "Tuning", Name: "tuned"}
	content = render.Content{Template: json.RawMessage(`{"z":9007199254740993,"a":1}`)}
	problem = hubv1.Problem{Cluster: "edge", Cause: hubv1.Cause{Reason: "Broken", Message: "it broke"}}
)

type store struct {
	*WithT

	t   *testing.T
	api client.WithWatch
}

func newStore(t *testing.T) store { return store{NewWithT(t), t, fake.NewClientBuilder().Build()} }

func (s store) list(key kinds.Key) []Stored {
	stored, err := List(s.t.Context(), s.api, "hub", key)
	s.Expect(err).NotTo(HaveOccurred())
	return stored
}

func (s store) save(key kinds.Key, history ...rollout.Revision) []Stored {
	s.Expect(Save(s.t.Context(), s.api, "hub", key, s.list(key), Wanted{History: history, Content: content})).To(Succeed())
	return s.list(key)
}

func TestEachOutcomeIsStoredAsTheLastReleaseReadsIt(t *testing.T) {
	const failed = `{"stage":"canary","cluster":"edge","reason":"Broken","message":"it broke"`
	for outcome, want := range map[hubv1.RolloutPhase]struct{ label, annotation string }{
		"":                       {},
		hubv1.RolloutComplete:    {label: "Complete"},
		hubv1.RolloutHalted:      {"Halted", failed + `}`},
		hubv1.RolloutRollingBack: {"Halted", failed + `,"rollingBack":true}`},
		hubv1.RolloutRolledBack:  {"RolledBack", failed + `}`},
	} {
		t.Run(string(outcome), func(t *testing.T) {
			s, r := newStore(t), rollout.Revision{Name: "abc", Number: 2, Outcome: outcome}
			if outcome.HasFailed() {
				r.Stage, r.Failure = "canary", problem
			}
			// The update must also clear what an earlier failure left.
			s.save(key, rollout.Revision{Name: "abc", Number: 1, Outcome: hubv1.RolloutHalted, Failure: problem})
			stored := s.save(key, r)
			s.Expect(HistoryOf(stored)).To(Equal(rollout.History{r}))
			s.Expect(stored[0].Object.Labels["hubward.dev/outcome"]).To(Equal(want.label))
			s.Expect(stored[0].Object.Annotations["hubward.dev/failure"]).To(Equal(want.annotation))
		})
	}
}

func TestContentIsEncodedWithSortedKeysAndExactNumbers(t *testing.T) {
	NewWithT(t).Expect(sortedJSON(content)).To(BeEquivalentTo(`{"template":{"a":1,"z":9007199254740993}}`))
}

func TestSaveWritesOnlyWhatDiffers(t *testing.T) {
	s := newStore(t)
	oldest, kept, newest := rollout.Revision{Name: "z", Number: 1}, rollout.Revision{Name: "y", Number: 2}, rollout.Revision{Name: "x", Number: 3}
	other := kinds.Key{Kind: "Function", Namespace: "team", Name: key.Name}
	s.save(other, oldest)
	s.save(key, oldest, kept)

	stored := s.save(key, kept, newest)
	s.Expect(HistoryOf(stored)).To(Equal(rollout.History{kept, newest}))
	s.Expect(stored).To(HaveEach(And(HaveField("Object.ResourceVersion", "1"), HaveField("Content.Template", MatchJSON(content.Template)))))
	s.Expect(s.list(other)).To(HaveLen(1))
}

func TestASaveFromStaleRevisionsFails(t *testing.T) {
	s, r := newStore(t), rollout.Revision{Name: "abc", Number: 1}
	stale := s.save(key, r)
	s.Expect(Save(t.Context(), s.api, "hub", key, nil, Wanted{History: rollout.History{r}, Content: content})).To(MatchError(apierrors.IsAlreadyExists, "AlreadyExists"))

	r.Outcome = hubv1.RolloutHalted
	s.save(key, r)
	r.Outcome = hubv1.RolloutComplete
	s.Expect(Save(t.Context(), s.api, "hub", key, stale, Wanted{History: rollout.History{r}, Content: content})).To(MatchError(apierrors.IsConflict, "Conflict"))
}

func TestDeleteNamesTheUIDAndAcceptsAMissingRevision(t *testing.T) {
	s := newStore(t)
	stored := s.save(key, rollout.Revision{Name: "abc"})
	stored[0].Object.UID = "first"
	sent := &client.DeleteOptions{}
	gone := interceptor.NewClient(s.api, interceptor.Funcs{Delete: func(_ context.Context, _ client.WithWatch, _ client.Object, opts ...client.DeleteOption) error {
		sent.ApplyOptions(opts)
		return apierrors.NewNotFound(appsv1.Resource("controllerrevisions"), "")
	}})
	s.Expect(Delete(t.Context(), gone, stored...)).To(Succeed())
	s.Expect(sent.Preconditions.UID).To(HaveValue(BeEquivalentTo("first")))
}

func TestOnlyAPolicysOwnControllerRevisionIsDecoded(t *testing.T) {
	for name, tc := range map[string]struct {
		change func(*appsv1.ControllerRevision)
		ok     bool
	}{
		"its own":                      {func(*appsv1.ControllerRevision) {}, true},
		"even with unreadable content": {func(obj *appsv1.ControllerRevision) { obj.Data.Raw = []byte("[") }, true},
		"not a copy":                   {func(obj *appsv1.ControllerRevision) { obj.Name += "-copy" }, false},
		"nor with another's label":     {func(obj *appsv1.ControllerRevision) { obj.Labels[policyKey] = "other" }, false},
		"nor without the annotation":   {func(obj *appsv1.ControllerRevision) { obj.Annotations = nil }, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStore(t)
			obj := s.save(key, rollout.Revision{Name: "abc"})[0].Object
			tc.change(obj)
			_, ok := Decode(obj)
			s.Expect(ok).To(Equal(tc.ok))
		})
	}
}

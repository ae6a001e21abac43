package function

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/settings"
	"github.com/hubward/hubward/spoke/function/render"
)

func TestWhatReplacesThePodsOfAnEarlierRendering(t *testing.T) {
	type world struct {
		f          *spokev1.Function
		set        *appsv1.StatefulSet
		references string
	}
	condition := func(reason, message string) func(*world) {
		return func(w *world) { setCondition(w.f, spokev1.StatefulSetReady, failed(reason, "%s", message)) }
	}
	for name, c := range map[string]struct {
		change func(*world)
		// Whether the pods stay, with a digest of the inputs in the status, and with none.
		stays, staysWithout bool
	}{
		"nothing":                  {func(*world) {}, true, true},
		"a quota that stops a pod": {condition(reasons.QuotaExceeded, "1 of 2 replicas ready"), true, true},
		"one pod that crashes":     {condition(reasons.CrashLoopBackOff, ""), true, true},
		"scaling": {func(w *world) {
			w.f.Generation, w.f.Spec.Replicas, w.f.Spec.MaxReplicas = 2, new(int32(3)), new(int32(5))
		}, true, false},
		"a refused update":      {condition(reasons.QuotaExceeded, refusedPrefix+"StatefulSet"), true, false},
		"an edit":               {func(w *world) { w.f.Generation, w.f.Spec.ClassName = 2, "Other" }, false, false},
		"a new Secret":          {func(w *world) { w.references = "other" }, false, false},
		"a fixed field":         {func(w *world) { w.set.Spec.ServiceName = "other" }, false, false},
		"a restart":             {func(w *world) { w.set.Spec.Template.Annotations[restartedAnnotation] = "now" }, false, true},
		"no pod that can start": {func(w *world) { w.f.Status.ReadyReplicas = 0; condition(reasons.ImageInspectError, "")(w) }, false, false},
	} {
		for recorded, stays := range map[bool]bool{true: c.stays, false: c.staysWithout} {
			w := &world{f: &spokev1.Function{ObjectMeta: metav1.ObjectMeta{Name: "f", UID: "f", Generation: 1}}}
			w.f.Spec.Java, w.f.Status.ReadyReplicas = &spokev1.JavaRuntime{Jar: "f.jar"}, 1
			s := &syncer{function: w.f}
			earlier := renderedWith(t, s, "earlier", w.references)
			earlier.reset()
			if err := s.recordWrite(earlier, false); err != nil {
				t.Fatal(err)
			}
			if !recorded {
				delete(w.f.Status.Written, inputsKey)
			}
			setCondition(w.f, spokev1.StatefulSetReady, ready(reasons.ReplicasReady, ""))
			w.set = earlier.obj.(*appsv1.StatefulSet)
			w.set.UID = "set"

			c.change(w)
			later := renderedWith(t, s, "later", w.references)
			set := later.obj.(*appsv1.StatefulSet)
			w.set.DeepCopyInto(set)
			deferred, err := s.mutate(later)
			if image := set.Spec.Template.Spec.Containers[0].Image; err != nil || deferred != stays || (image == "earlier") != stays {
				t.Errorf("%s, digest recorded %t: got the image %s, deferred %t and %v", name, recorded, image, deferred, err)
			}
		}
	}
}

func TestAnEditOfHostnameVerificationReplacesOnlyPodsThatDiffer(t *testing.T) {
	on, off := new(true), new(false)
	for name, c := range map[string]struct {
		// What the pods were made with, and what the spec said and says.
		pods, was, is *bool
		stays         bool
	}{
		"off, for pods that do not verify":  {off, nil, off, true},
		"off, for pods that verify":         {on, nil, off, false},
		"on, for pods that do not verify":   {off, nil, on, false},
		"unset, for pods that were told no": {off, off, nil, false},
	} {
		for _, packages := range []bool{false, true} {
			f := &spokev1.Function{ObjectMeta: metav1.ObjectMeta{Name: "f", UID: "f"}}
			tls := &spokev1.PulsarTLS{Enabled: true, HostnameVerification: c.pods}
			f.Spec.Java = &spokev1.JavaRuntime{Jar: "f.jar", JarLocation: "function://public/default/f"}
			if packages {
				f.Spec.PulsarPackageService = &spokev1.PulsarConnection{TLSConfig: tls}
			} else {
				f.Spec.Pulsar.TLSConfig = tls
			}
			s := &syncer{function: f}
			earlier := renderedWith(t, s, "earlier", "")
			earlier.reset()
			earlier.obj.SetUID("set")
			tls.HostnameVerification = c.was
			if err := s.recordWrite(earlier, false); err != nil {
				t.Fatal(err)
			}

			tls.HostnameVerification = c.is
			later := renderedWith(t, s, "later", "")
			earlier.obj.(*appsv1.StatefulSet).DeepCopyInto(later.obj.(*appsv1.StatefulSet))
			if deferred, err := s.mutate(later); err != nil || deferred != c.stays {
				t.Errorf("%s, for packages %t: got deferred %t and %v", name, packages, deferred, err)
			}
		}
	}
}

func renderedWith(t *testing.T, s *syncer, image, references string) part {
	t.Helper()
	want, err := render.StatefulSet(s.function, settings.Functions{Images: settings.FunctionImages{Java: image}}, references)
	if err != nil {
		t.Fatal(err)
	}
	return s.statefulSet(&want)
}

package gateway

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/internal/wire"
)

// updateReportSaved sets or removes the Spoke's ReportSaved condition, given the result of a write of
// its report. Without that condition, policies would go on showing the last report that was saved.
func (w *reportWriter) updateReportSaved(ctx context.Context, failure error) error {
	if isOverload(failure) {
		return nil
	}
	cached := w.session.catalog.Spoke(w.session.caller.name)
	if cached == nil || (failure == nil && !w.failed && meta.FindStatusCondition(cached.Status.Conditions, hubv1.ReportSavedCondition) == nil) {
		return nil
	}
	w.failed = true // The catalog may not show the condition yet when the next write ends.
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		spoke, api := &hubv1.Spoke{}, w.gateway.opts.API
		if err := api.Get(ctx, client.ObjectKeyFromObject(cached), spoke); err != nil || !setReportSaved(spoke, failure) {
			return err
		}
		return api.Status().Update(ctx, spoke)
	})
	w.failed = failure != nil || err != nil
	return client.IgnoreNotFound(err)
}

// isOverload reports whether a server is too busy, which more calls would make worse.
func isOverload(err error) bool {
	return apierrors.IsTooManyRequests(err) || apierrors.IsTimeout(err) || errors.Is(err, context.DeadlineExceeded)
}

// setReportSaved keeps the first failure's message, so that retries write nothing.
func setReportSaved(spoke *hubv1.Spoke, failure error) (changed bool) {
	conditions := &spoke.Status.Conditions
	if failure == nil {
		return meta.RemoveStatusCondition(conditions, hubv1.ReportSavedCondition)
	}
	return meta.FindStatusCondition(*conditions, hubv1.ReportSavedCondition) == nil && meta.SetStatusCondition(conditions, metav1.Condition{
		Type: hubv1.ReportSavedCondition, Status: metav1.ConditionFalse, Reason: reasons.ReportNotSaved, ObservedGeneration: spoke.Generation,
		Message: text.Line("the hub cannot record what the cluster reports; let it write SpokeReports: "+failure.Error(), wire.MaxMessageBytes),
	})
}

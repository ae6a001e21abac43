package tour

func (t *tour) function() {
	t.Chapter("Place a Pulsar function in one region")
	t.Run("cat e2e/tour/function.yaml")
	t.Run("kubectl apply -f e2e/tour/function.yaml" + onHub)
	t.RunUntil("kubectl get statefulsets,services,hpa -l hubward.dev/function -o name"+onEdge1, "horizontalpodautoscaler")
	t.AwaitOutput("kubectl get functions"+onEdge1, "0 of 1 replica ready")
	t.Say("\nThis lab runs no images and has no broker, so the tour removes it again.")
	t.Say("`make kind-demo` runs one on a real broker.")
	t.Run("kubectl delete -f e2e/tour/function.yaml" + onHub)
}

export default { name: "bench", crds: ["item.yaml"] };

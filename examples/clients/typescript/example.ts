// Upload a table, cluster it, and do the same as a job.
import { readFile } from "node:fs/promises";
import createClient from "openapi-fetch";
import type { components, paths } from "./spanwise.js";

function ok<T>(reply: { data?: T; error?: components["schemas"]["Problem"] }): T {
  if (reply.data === undefined) throw new Error(reply.error?.detail);
  return reply.data;
}

const client = createClient<paths>({
  baseUrl: process.env.SPANWISE_URL ?? "http://127.0.0.1:8000",
  headers: { Authorization: `Bearer ${process.env.SPANWISE_KEY ?? "none"}` },
});

const { id: dataset_id } = ok(
  await client.POST("/datasets", {
    body: { file: [await readFile(process.argv[2], "utf8")], class_column: "use" },
    bodySerializer({ file, class_column }) {
      const form = new FormData();
      form.set("file", new Blob(file), "table.csv");
      form.set("class_column", class_column ?? "");
      return form;
    },
  }),
);

const partition = ok(await client.POST("/cluster/kmeans", { body: { dataset_id, k: 2 } }));
console.log("k-means:", partition.labels.join(" "));
const again = { dataset_id, model: partition.model! };
console.log("assigned:", ok(await client.POST("/cluster/assign", { body: again })).labels.join(" "));

let job = ok(
  await client.POST("/jobs/cluster/hierarchical", {
    body: { dataset_id, metric: { name: "p_distance", alpha: 0.1 }, k: 4 },
  }),
);
const path = { job_id: job.id };
while (job.status === "queued" || job.status === "running") {
  job = ok(await client.GET("/jobs/{job_id}", { params: { path, query: { wait: 30 } } }));
}

const tree = ok(await client.GET("/jobs/{job_id}/result/hierarchical", { params: { path } }));
console.log("tree:", tree.labels?.join(" "));
console.log("accuracy:", tree.quality?.accuracy?.toFixed(2));
const csv = ok(await client.GET("/jobs/{job_id}/download", { params: { path }, parseAs: "text" }));
console.log("download:", csv.split("\n")[0]);

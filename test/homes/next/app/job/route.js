import { mainJob } from '../../job.mjs';

export async function POST() {
  return Response.json(await mainJob(process.env.REDIS_URL));
}
